import { MINUTE, parseDuration } from "../../packages/base/core/index.ts";
import type { Attribution, StreamName } from "../../packages/base/protocol/index.ts";
import { Alarm, Emitter, Sleepers } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { BlockIndex, blockAround } from "./block-index.ts";
import type { EntryRow } from "./entry.ts";
import { type Retention, StreamTable } from "./stream-table.ts";

/** A numbered, bounded log. An entry is written in the transaction that is open when it is added. */
export class Stream {
  readonly table: StreamTable;
  readonly index: BlockIndex;
  readonly added = new Emitter<void>();
  /** The oldest id that must be kept, whatever the retention. */
  neededFrom = (): number => Number.POSITIVE_INFINITY;
  private isClosed = false;
  private readonly readers: Sleepers;
  private readonly trimmer: Alarm;

  constructor(
    private readonly base: Foundation,
    readonly name: StreamName,
    private readonly retention: () => Retention,
  ) {
    this.table = new StreamTable(base.store, name);
    this.index = new BlockIndex(base.store, name);
    this.readers = new Sleepers(base.clock);
    this.trimmer = new Alarm(base.clock, () => base.store.beforeCommit(this.save));
    const [first, last] = blockAround(this.table.head + 1);
    for (const row of this.table.read(first, last)) this.index.add(row);
  }

  /** Adds one of the bus's own events. `ref` is a resource's key. Every reader sees `payload`. */
  record(type: `bus.${string}`, ref: string | null, payload: object): void {
    this.add(type, ref, JSON.stringify(payload), null);
  }

  /** Adds a user's entry. `payload` is JSON. */
  publish(type: string, ref: string | null, payload: string, origin: Attribution): EntryRow {
    return this.add(type, ref, payload, JSON.stringify(origin));
  }

  /** Whether retention has no room for another entry beside those that must be kept. */
  isFull(): boolean {
    const keep = this.retention();
    // Most streams are far from full, and are spared asking their groups.
    return this.table.isFull(keep) && this.table.isFullFrom(this.neededFrom(), keep);
  }

  /**
   * Serves `--wait`. The function that it returns waits for news, and resolves to whether it is worth
   * reading again: not once the time is up, the caller has gone, or the server stops.
   */
  waitUpTo(wait: string | undefined, call: { signal(): AbortSignal }): () => Promise<boolean> {
    const { clock } = this.base;
    const until = clock.uptime() + (wait === undefined ? 0 : parseDuration("--wait", wait));
    return async () => {
      const leftMs = until - clock.uptime();
      if (leftMs <= 0 || this.isClosed) return false;
      await this.readers.sleep(this.name, Math.min(leftMs, MINUTE), call.signal());
      return !call.signal().aborted && !this.isClosed;
    };
  }

  wakeReaders(): void {
    this.readers.wake(this.name);
  }

  close(): void {
    this.isClosed = true;
    this.trimmer.stop();
    this.wakeReaders();
  }

  private add(type: string, ref: string | null, payload: string, origin: string | null): EntryRow {
    const { store, clock } = this.base;
    store.beforeCommit(this.save);
    const row = { id: this.table.head + 1, at: clock.wall(), type, ref, payload, origin };
    this.table.add(row);
    this.index.add(row);
    this.wakeReaders();
    this.added.emit();
    return row;
  }

  private readonly save = (): void => {
    this.table.write();
    if (!this.table.trim(this.retention(), this.neededFrom)) return;
    this.index.dropBefore(this.table.dropped + 1);
    // More may be due, as after the limit was lowered.
    this.trimmer.within(10);
  };
}
