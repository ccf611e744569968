import {
  ClaimTable,
  type Holding,
  holdingChange,
  type Waiter,
  waiterChange,
} from "../../packages/base/core/claims/index.ts";
import { serverOf } from "../../packages/base/core/index.ts";
import {
  isClaimChange,
  type PublicChange,
  type PublicClaimChange,
} from "../../packages/base/protocol/index.ts";
import { Alarm, Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Link } from "../link/index.ts";
import { ClaimRows } from "../store/index.ts";

type MirrorChange = PublicClaimChange;

/** A change to the copy. Null: all of it is new. */
export interface MirrorNews {
  change: MirrorChange | null;
  before?: Holding | Waiter | undefined;
}

/** This server's copy of other servers' claims. It may be behind, and no guarantee rests on it. */
export class Mirror {
  readonly changed = new Emitter<MirrorNews>();
  table = new ClaimTable();
  private readonly rows: ClaimRows;
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly link: Link,
  ) {
    this.rows = new ClaimRows(base.store, "mirrored");
    for (const change of this.rows.load()) this.table.apply(change);
    this.alarm = new Alarm(base.clock, () => this.expire());
    this.alarm.within(0);
    link.changed.on(() => this.alarm.within(0));
  }

  apply(heard: MirrorChange): void {
    // Our own claims are kept elsewhere. Here one only means that nobody else has that key.
    const change = this.isOwn(heard) ? { ...heard, value: null } : heard;
    const { holdings, waiters } = this.table;
    const before = (change.table === "holding" ? holdings : waiters).get(change.id);
    if (!before && !change.value) return;
    // The next connection brings the whole copy again.
    this.base.store.lazily(() => {
      this.write(change);
      this.changed.emit({ change, before });
    });
  }

  replace(all: PublicChange[]): void {
    this.table = new ClaimTable();
    this.rows.clear();
    for (const change of all) if (isClaimChange(change) && !this.isOwn(change)) this.write(change);
    this.changed.emit({ change: null });
  }

  close(): void {
    this.alarm.stop();
  }

  private isOwn({ value }: MirrorChange): boolean {
    return value !== null && serverOf(value.owner) === this.link.server;
  }

  private write(change: MirrorChange): void {
    this.table.apply(change);
    this.rows.apply(change);
    this.link.checkpoint.noteToken(this.table.lastToken);
  }

  /** With no relay to say so, another server's claim must not block local work for ever. */
  private expire(): void {
    if (this.link.state === "connected") return;
    const { deadlines } = this.table;
    const now = this.link.checkpoint.relayClock.now();
    for (let due = deadlines.takeDue(now); due; due = deadlines.takeDue(now)) {
      const [change, number] =
        "token" in due
          ? [holdingChange(due.key, null), due.token]
          : [waiterChange(due.ticket, null), due.ticket];
      // It may as well have been renewed or released meanwhile.
      this.apply({ ...change, ends: [{ number, cause: "unknown" }] });
    }
    this.alarm.within(deadlines.next() - now);
  }
}
