import type { ClaimEvent, Eviction } from "../packages/base/core/claims/records.ts";
import type { CloseReason, Hello, Mail, Welcome } from "../packages/base/protocol/link.ts";
import type { PublicChange } from "../packages/base/protocol/records.ts";
import { ignore } from "../packages/base/system/deferred.ts";
import type { Foundation } from "./base/foundation.ts";
import type { Threads } from "./base/threads.ts";
import type { CrossedMail } from "./crossed-mail/crossed-mail.ts";
import type { Connection, FrameStamp, Push } from "./link/connection.ts";
import type { Follower } from "./link/link.ts";
import type { Position } from "./link/position.ts";
import type { Instant } from "./link/relay-clock.ts";
import type { Mailbox } from "./messages/mailbox.ts";
import { reconcile } from "./shared-claims/reconcile.ts";
import type { SharedView } from "./shared-claims/view.ts";

export interface FollowerParts {
  base: Foundation;
  position: Position;
  shared: SharedView;
  threads: Threads;
  mailbox: Mailbox;
  crossedMail: CrossedMail;
}

/** The start of a connection, while the relay's state is coming in. */
interface Sync {
  server: string;
  store: string;
  /** The relay's clock, and when we asked for it. */
  now: number;
  sent: Instant;
  records: PublicChange[];
  /** Each may be about a grant that only reconciling will store. */
  wanted: ClaimEvent[];
  mail: number[];
}

/** Takes in what the relay pushes, and reconciles at the start of each connection. */
export class RelayFollower implements Follower {
  private sync: Sync | undefined;
  /** The frame whose items are being taken. */
  private frame: { batch: number; now: number; sent: Instant | undefined } | undefined;

  constructor(private readonly parts: FollowerParts) {}

  seen(): Hello["seen"] {
    const { position, mailbox } = this.parts;
    const { store, batch, token, past } = position;
    const lineage = past && { past: { term: past.term, formerStores: past.formerStores } };
    return { store, batch, token, number: mailbox.highest("xn"), ...lineage };
  }

  framed({ now, batch, sent }: FrameStamp, connection: Connection): void {
    const { base, position } = this.parts;
    this.frame = { batch, now, sent };
    // A new term may count time differently, so its clock is adopted only with its deadlines.
    if (connection.phase !== "up") return;
    position.batch = batch;
    position.heardAt = base.clock.wall();
    if (sent) position.relayClock.observe(sent, now);
  }

  pushed(item: Push, connection: Connection, urls: string[]): void {
    const { sync } = this;
    if (item.type === "welcome") this.startSync(item, urls);
    else if (item.type === "secret") this.roll(item.secret, connection);
    else if (item.type === "mail") this.takeMail(item.id, item.mail, connection);
    else if (item.type === "synced") sync && this.finishSync(sync, connection);
    else if (item.type !== "change") return;
    else if (sync) sync.records.push(item.change);
    else this.parts.shared.mirror.apply(item.change);
  }

  ended({ cause, holdsNothing, spentSecret }: CloseReason, onTrial: boolean): void {
    const { position } = this.parts;
    this.sync = undefined;
    if (onTrial) return;
    if (cause === "revoked") this.giveUp("revoked", holdsNothing ?? false);
    if (cause !== "name_taken") return;
    this.giveUp("displaced", true);
    // Or a store that has missed some rolls would take this home's word that the name is its own.
    const left = position.secrets.filter(({ secret }) => secret !== spentSecret);
    if (left.length < position.secrets.length) position.setSecrets(left);
  }

  /** Ends every shared wait here, and the holdings too if `all`. */
  private giveUp(cause: Eviction | "vanished", all: boolean): void {
    const { own } = this.parts.shared;
    for (const waiter of [...own.table.waiters.values()]) own.dequeue(waiter, cause);
    if (all) for (const holding of [...own.table.holdings.values()]) own.end(holding, cause);
  }

  private startSync(welcome: Welcome, urls: string[]): void {
    if (!this.frame?.sent) throw new Error("a welcome came that was not asked for");
    const { position } = this.parts;
    const { batch, now, sent } = this.frame;
    this.sync = { ...welcome, now, sent, records: [], wanted: [], mail: [] };
    // An old copy may hold a grant that ran out long ago, and went to another thread.
    if (welcome.store !== position.store) this.giveUp("vanished", false);
    position.arriveAt(welcome, batch, urls);
  }

  private roll(secret: string, connection: Connection): void {
    const { base, position } = this.parts;
    position.roll(secret);
    base.store.afterCommit(() => connection.request({ op: "roll", secret }).catch(ignore));
  }

  private takeMail(id: number, mail: Mail, connection: Connection): void {
    const { position, shared, crossedMail } = this.parts;
    const { sync } = this;
    if (mail.type === "message") {
      crossedMail.store(mail.message, sync?.server ?? position.server ?? "");
    } else if (mail.type === "receipts") crossedMail.takeReceipts(mail.from, mail.receipts);
    else if (sync && mail.event.type === "wanted") sync.wanted.push(mail.event);
    // A grant that waited in the mail may have run out since. Reconciling finds those that have not.
    else if (!sync || mail.event.type !== "granted") shared.own.follow(mail.event);

    // With the batch that it came in on disk, a store that has lost it will be found out.
    if (mail.type === "message") position.save();
    if (sync) sync.mail.push(id);
    else this.confirm(id, connection);
  }

  private confirm(id: number, connection: Connection): void {
    this.parts.base.store.afterCommit(() => connection.confirm(id));
  }

  private finishSync(sync: Sync, connection: Connection): void {
    const { base, position, shared, threads, crossedMail } = this.parts;
    this.sync = undefined;
    position.server = sync.server;
    position.heardAt = base.clock.wall();
    position.relayClock.reset(sync.sent, sync.now);
    position.save();

    shared.settleAll();
    const corrections = reconcile(sync.server, sync.records, shared.own, threads.list());
    for (const event of sync.wanted) shared.own.follow(event);
    shared.mirror.replace(sync.records);
    // The relay may grant what our threads lost only once they have been told.
    base.store.commitNow();
    for (const request of corrections) connection.request(request).catch(ignore);
    crossedMail.resendIfLost(connection, sync.store);
    connection.request({ op: "reconciled" }).catch(ignore);
    for (const id of sync.mail) this.confirm(id, connection);
  }
}
