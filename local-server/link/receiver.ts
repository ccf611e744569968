import { assert } from "../../packages/base/core/index.ts";
import type {
  CloseReason,
  Hello,
  Mail,
  PublicChange,
  SealedEdits,
  Welcome,
} from "../../packages/base/protocol/index.ts";
import { type Instant, ignore } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { Connection, FrameStamp, Push } from "./connection.ts";
import type { HomeSecrets } from "./secrets.ts";

/** How a connection differs from this server's last one. */
export interface Arrival {
  isAnotherStore: boolean;
  /** This server has been pointed at other URLs since. */
  isElsewhere: boolean;
}

/** What a part that uses the link does at each stage of a connection. These are in their order. */
export interface LinkFeature {
  /** How far it has seen the relay's counters go, for the hello. */
  seen?(): Partial<Hello["seen"]>;
  /** What mail for the name `server` is to be sealed for, for the hello. */
  publicKey?(server: string): string;
  onWelcome?(welcome: Welcome, arrival: Arrival): void;
  /** What it stores of this is on disk before the relay is told. The same mail may come again. */
  onMail?(mail: Mail, isBacklog: boolean, connection: Connection, id: number): void;
  /** Settles what either end missed. Its requests go before those of any call. */
  reconcile(connection: Connection, atRelay: PublicChange[]): void;
  /** If it is giving the relay's store back what that has lost: the end of it. It never rejects. */
  healed?(connection: Connection): Promise<unknown> | undefined;
  onChange?(change: PublicChange): void;
  onEdits?(edits: SealedEdits): void;
  /** A connection has ended. It is not called for that of a token which is only being tried. */
  onClose?(reason: CloseReason): void;
  /** This server has no relay any more. */
  onDisconnect?(): void;
}

interface ReceiverParts {
  base: Foundation;
  checkpoint: Checkpoint;
  secrets: HomeSecrets;
  features: LinkFeature[];
}

/** What came between the welcome and `synced`. */
interface Backlog {
  server: string;
  /** The relay's clock, and when we asked for it. */
  now: number;
  sent: Instant;
  records: PublicChange[];
  mail: number[];
}

/** Hands what the relay pushes on one connection to the features, and keeps the checkpoint. */
export class Receiver {
  private backlog: Backlog | undefined;
  /** Of the frame whose items are being taken. */
  private stamp: FrameStamp | undefined;
  private readonly skipped = new Set<string>();

  constructor(
    private readonly parts: ReceiverParts,
    private readonly urls: string[],
  ) {}

  framed(stamp: FrameStamp, connection: Connection): void {
    const { base, checkpoint } = this.parts;
    this.stamp = stamp;
    // A new term may count time differently, so its clock is adopted only with its deadlines.
    if (connection.phase !== "up") return;
    checkpoint.batch = stamp.batch;
    checkpoint.heardAt = base.clock.wall();
    if (stamp.sent) checkpoint.relayClock.observe(stamp.sent, stamp.now);
  }

  pushed(item: Exclude<Push, { type: "renew" | "standbys" }>, connection: Connection): void {
    const { backlog, parts } = this;
    if (item.type === "welcome") this.begin(item);
    else if (item.type === "synced") this.reconcile(connection);
    else if (item.type === "mail") this.takeMail(item.id, item.mail, connection);
    else if (item.type === "secret") this.takeSecret(item.secret, connection);
    else if (item.type === "edits") for (const feature of parts.features) feature.onEdits?.(item);
    else if (item.type === "unknown") this.skip(item.what);
    else if (backlog) backlog.records.push(item.change);
    else for (const feature of parts.features) feature.onChange?.(item.change);
  }

  private begin(welcome: Welcome): void {
    const { checkpoint, secrets, features } = this.parts;
    assert(this.stamp?.sent, "a welcome answers a hello");
    const { batch, now, sent } = this.stamp;
    this.backlog = { server: welcome.server, now, sent, records: [], mail: [] };
    const arrival = {
      isAnotherStore: welcome.store !== checkpoint.store,
      isElsewhere: checkpoint.past?.urls !== this.urls.join(),
    };
    for (const feature of features) feature.onWelcome?.(welcome, arrival);
    checkpoint.arriveAt(welcome, batch, this.urls);
    secrets.arriveAt(welcome);
  }

  private reconcile(connection: Connection): void {
    const { base, checkpoint, features } = this.parts;
    const { backlog } = this;
    assert(backlog, "synced follows a welcome");
    this.backlog = undefined;
    checkpoint.server = backlog.server;
    checkpoint.heardAt = base.clock.wall();
    checkpoint.relayClock.reset(backlog.sent, backlog.now);
    checkpoint.save();
    for (const feature of features) feature.reconcile(connection, backlog.records);
    // The relay may grant what our threads lost only once they have been told. Requests leave in a
    // later turn, and none leaves if this fails.
    base.store.commitNow();
    const finish = (): void => void connection.request({ op: "reconciled" }).catch(ignore);
    const healing = features.flatMap((feature) => feature.healed?.(connection) ?? []);
    if (healing.length === 0) finish();
    else void Promise.all(healing).then(finish);
    for (const id of backlog.mail) connection.confirm(id);
  }

  private takeMail(id: number, mail: Mail, connection: Connection): void {
    const { base, features } = this.parts;
    const isBacklog = this.backlog !== undefined;
    for (const feature of features) feature.onMail?.(mail, isBacklog, connection, id);
    if (this.backlog) this.backlog.mail.push(id);
    else base.store.afterCommit(() => connection.confirm(id));
  }

  private takeSecret(secret: string, connection: Connection): void {
    const { base, checkpoint, secrets } = this.parts;
    // It comes with a reply, which need not wait: the last secret counts until this one is stored.
    base.store.lazily(() => {
      secrets.replaceLatest(secret);
      // With its batch on disk, a store that has lost the secret will be found out.
      checkpoint.save();
    });
    base.store.afterCommit(() => connection.request({ op: "renewSecret", secret }).catch(ignore));
  }

  /** Mail that is skipped is never confirmed, so the relay keeps it for a newer version. */
  private skip(what: string): void {
    if (this.skipped.has(what)) return;
    this.skipped.add(what);
    this.parts.base.log.warn({ what }, "skipped what a newer relay sent: upgrade this server");
  }
}
