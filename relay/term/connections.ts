import type { Item } from "../../packages/base/protocol/link.ts";
import type { Clock } from "../../packages/base/system/clock.ts";
import { Parcel } from "../link/parcel.ts";
import type { Session } from "../link/session.ts";
import type { Transaction } from "../state/transaction.ts";
import { Fanout } from "./fanout.ts";

const PACKED_AHEAD_CHARS = 128 * 1024;

/** The servers that are connected in one term, and what they are told of its transactions. */
export class Audience {
  readonly sessions = new Map<string, Session>();
  readonly fanout: Fanout;
  private unpacked: Parcel[] = [];

  constructor(clock: Clock) {
    this.fanout = new Fanout(clock);
  }

  /** From here on `session` is told of each commit. `backlog` has all that came before. */
  welcome(session: Session, backlog: Iterator<Item>): void {
    if (session.closed) return;
    session.outbox.begin(backlog);
    this.fanout.readers.add(session);
  }

  forget(session: Session): void {
    if (this.sessions.get(session.server) === session) this.sessions.delete(session.server);
    this.fanout.readers.delete(session);
  }

  /** An item that will leave once the next batch is acknowledged. */
  wrap(item: Item, sent?: () => void): Parcel {
    const parcel = new Parcel(item, sent);
    this.unpacked.push(parcel);
    return parcel;
  }

  /** Returns what tells of `txn`, to be called once it is committed. */
  prepare(txn: Transaction): () => void {
    const mail = txn.outgoing.map(({ to, item }) => ({ to, parcel: this.wrap(item) }));
    return (): void => {
      for (const { to, parcel } of mail) {
        const session = this.sessions.get(to);
        if (session && this.fanout.readers.has(session)) session.outbox.push(parcel);
      }
      this.fanout.add(txn);
    };
  }

  /** Turns items into text while the store syncs, so that they leave as soon as it has. */
  packAhead(): void {
    let chars = 0;
    for (const parcel of this.unpacked.splice(0)) {
      chars += parcel.pack().length;
      if (chars > PACKED_AHEAD_CHARS) return;
    }
  }

  dismiss(why: string): void {
    this.fanout.stop();
    for (const session of this.sessions.values()) session.end("unavailable", why);
  }
}
