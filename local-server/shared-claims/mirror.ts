import { holdingChange, waiterChange } from "../../packages/base/core/claims/records.ts";
import { ClaimTable } from "../../packages/base/core/claims/table.ts";
import { formatDuration } from "../../packages/base/core/duration.ts";
import { serverOf } from "../../packages/base/core/names.ts";
import type { Resource } from "../../packages/base/core/resources/resource.ts";
import { timestamp } from "../../packages/base/core/text.ts";
import {
  type Peer,
  type PublicChange,
  publicChange,
} from "../../packages/base/protocol/records.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import { Emitter } from "../../packages/base/system/emitter.ts";
import type { Foundation } from "../base/foundation.ts";
import type { Position } from "../link/position.ts";
import { RecordStore } from "../store/records.ts";

/** Nothing that is promised rests on this copy, so it is not worth a sync for every change. */
const SAVE_WITHIN_MS = 1_000;

/** A change to the copy. Null: all of it is new. */
export interface MirrorNews {
  change: PublicChange | null;
  before?: PublicChange["value"] | undefined;
}

/** What this server has heard of the peers, and of other servers' claims. It may be behind. */
export class Mirror {
  readonly changed = new Emitter<MirrorNews>();
  table = new ClaimTable();
  peers = new Map<string, Peer>();
  /** The servers that were offline when the relay last said. */
  offline = new Set<string>();
  private connected = false;
  private readonly records: RecordStore<PublicChange>;
  private readonly saver: Alarm;
  private readonly expirer: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly position: Position,
    private readonly freed: Emitter<Resource | null>,
  ) {
    this.records = new RecordStore(base.store, "mirror");
    for (const change of this.records.load(publicChange)) this.put(change);
    this.saver = new Alarm(base.clock, () => this.save());
    this.expirer = new Alarm(base.clock, () => this.expire());
    this.expirer.within(0);
    position.linkChanged.on((state) => {
      this.connected = state === "connected";
      this.expirer.within(0);
    });
  }

  apply(heard: PublicChange): void {
    // Our own claims are kept elsewhere. Here one only means that nobody else has that key.
    const change = this.isOwn(heard) ? { ...heard, value: null } : heard;
    const { holdings, waiters } = this.table;
    const before = { holding: holdings, waiter: waiters, peer: this.peers }[change.table].get(
      change.id,
    );
    if (change.table === "holding" && !before && !change.value) return;
    this.put(change);
    this.records.note(change);
    this.saver.within(SAVE_WITHIN_MS);
    this.changed.emit({ change, before });
    if (before && "token" in before && !change.value) this.freed.emit(before);
  }

  replace(all: PublicChange[]): void {
    this.table = new ClaimTable();
    this.peers = new Map();
    this.records.clear();
    for (const change of all.filter((record) => !this.isOwn(record))) {
      this.put(change);
      this.records.note(change);
    }
    this.saver.within(SAVE_WITHIN_MS);
    this.changed.emit({ change: null });
    this.freed.emit(null);
  }

  /** Ends a sentence about the relay being away, with how old `subject` is. */
  age(subject: string): string {
    const { heardAt } = this.position;
    if (heardAt === null) return "and has never been heard from";
    return `so ${subject} ${formatDuration(this.base.clock.wall() - heardAt)} old (as of ${timestamp(heardAt)})`;
  }

  save(): void {
    this.records.save();
    this.position.save();
  }

  close(): void {
    this.saver.stop();
    this.expirer.stop();
  }

  private isOwn(change: PublicChange): boolean {
    return (
      change.table !== "peer" &&
      !!change.value &&
      serverOf(change.value.owner) === this.position.server
    );
  }

  private put(change: PublicChange): void {
    if (change.table !== "peer") this.table.apply(change);
    else if (change.value) this.peers.set(change.id, change.value);
    else this.peers.delete(change.id);
    this.position.token = Math.max(this.position.token, this.table.lastToken);
  }

  /** With no relay to say so, another server's claim must not block local work for ever. */
  private expire(): void {
    if (this.connected) return;
    const now = this.position.relayClock.now();
    for (
      let due = this.table.deadlines.takeDue(now);
      due;
      due = this.table.deadlines.takeDue(now)
    ) {
      this.apply("token" in due ? holdingChange(due.key, null) : waiterChange(due.ticket, null));
    }
    this.expirer.within(this.table.deadlines.next() - now);
  }
}
