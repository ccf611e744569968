import type { DownFrame, Hello, Mail } from "../../packages/protocol/link.ts";
import type { PublicChange } from "../../packages/protocol/records.ts";
import { ignore } from "../../packages/system/deferred.ts";
import type { Foundation } from "../changes.ts";
import type { Mailbox } from "../messages/mailbox.ts";
import type { Threads } from "../threads.ts";
import type { Connection, Ending, Push } from "./connection.ts";
import type { CrossedMail } from "./crossed-mail.ts";
import type { Follower } from "./link.ts";
import type { Position } from "./position.ts";
import { reconcile } from "./reconcile.ts";
import type { Instant } from "./relay-clock.ts";
import type { SharedView } from "./view.ts";

export interface FollowerParts {
  base: Foundation;
  position: Position;
  shared: SharedView;
  threads: Threads;
  mailbox: Mailbox;
  crossedMail: CrossedMail;
}

interface Sync {
  server: string;
  store: string;
  records: PublicChange[];
}

/** Takes in what the relay pushes, and reconciles at the start of each connection. */
export class RelayFollower implements Follower {
  private sync: Sync | undefined;
  /** The last frame's batch, and its clock if it answered anything. */
  private heard: { batch: number; sent: Instant; now: number } | undefined;
  private lastMail = 0;
  private readonly parts: FollowerParts;

  constructor(parts: FollowerParts) {
    this.parts = parts;
  }

  seen(): Hello["seen"] {
    const { position, mailbox } = this.parts;
    const { store, batch, token } = position;
    return { store, batch, token, number: mailbox.highest("xn") };
  }

  framed({ now, batch, items }: DownFrame, sent: Instant | undefined): void {
    const { base, position } = this.parts;
    const [first] = items;
    if (first?.type === "farewell") return;
    // A new term may count time differently, so its clock is adopted only with its deadlines.
    if (first?.type === "welcome") this.heard = sent && { batch, sent, now };
    else if (!this.sync) {
      position.batch = batch;
      position.heardAt = base.clock.wall();
      if (sent) position.relayClock.observe(sent, now);
    }
  }

  pushed(item: Push, connection: Connection): void {
    if (item.type === "welcome")
      this.sync = { server: item.server, store: item.store, records: [] };
    else if (item.type === "mail") this.takeMail(item.id, item.mail, connection);
    else if (item.type === "synced") this.finishSync(connection);
    else if (this.sync) this.sync.records.push(item.change);
    else this.parts.shared.mirror.apply(item.change);
  }

  ended({ cause }: Ending): void {
    const { own } = this.parts.shared;
    this.sync = undefined;
    if (cause === "revoked")
      for (const waiter of [...own.table.waiters.values()]) own.dequeue(waiter, "revoked");
  }

  private takeMail(id: number, mail: Mail, connection: Connection): void {
    const { base, position, shared, crossedMail } = this.parts;
    if (mail.type === "letter")
      crossedMail.store(mail.letter, this.sync?.server ?? position.server ?? "");
    else if (mail.type === "receipts") crossedMail.takeReceipts(mail.from, mail.receipts);
    // A grant that waited in the mail may have run out since. Reconciling finds those that have not.
    else if (!this.sync || mail.event.type !== "granted") shared.own.follow(mail.event);

    this.lastMail = id;
    base.store.afterCommit(() => {
      if (this.lastMail === id) connection.request({ op: "confirm", upTo: id }).catch(ignore);
    });
  }

  private finishSync(connection: Connection): void {
    const { base, position, shared, threads, crossedMail } = this.parts;
    const { sync, heard } = this;
    if (!sync || !heard) throw new Error("the relay sent its state without a welcome");
    this.sync = undefined;
    position.server = sync.server;
    position.store = sync.store;
    position.batch = heard.batch;
    position.heardAt = base.clock.wall();
    position.relayClock.reset(heard.sent, heard.now);
    position.save();

    shared.settleAll();
    const corrections = reconcile(sync.server, sync.records, shared.own, threads.list());
    shared.mirror.replace(sync.records);
    // The relay may grant what our threads lost only once they have been told.
    base.store.commitNow();
    for (const request of corrections) connection.request(request).catch(ignore);
    crossedMail.resendIfLost(connection, sync.store);
    connection.request({ op: "reconciled" }).catch(ignore);
  }
}
