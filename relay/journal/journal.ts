import type { Cancel, Clock } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { Meter } from "../admin/meter.ts";
import type { Change, Delta } from "../state/records.ts";
import type { SharedState } from "../state/state.ts";
import type { Recovered } from "./recover.ts";
import type { Ring } from "./ring.ts";
import { Snapshots } from "./snapshots.ts";
import type { Store } from "./store.ts";

export const BATCH_BYTES = 512 * 1024;

export interface JournalOptions {
  store: Store;
  clock: Clock;
  recovered: Recovered;
  batchBytes: number;
  meter?: Meter | undefined;
  now(): number;
  /** A batch has gone to the store, and there is time for other work. */
  meanwhile(): void;
  /** A write failed or was lost. Nothing more is committed, and the state must be dropped. */
  failed(error: unknown): void;
}

/**
 * Group commit. One compare-and-swap is in flight, and whatever arrives meanwhile forms the next.
 * The state in memory runs ahead of the journal, so callers show nothing before their `done`.
 */
export class Journal {
  /** The last acknowledged batch. */
  lastBatch: number;
  private changes: Change[] = [];
  private waiting: (() => void)[] = [];
  private shiftMs = 0;
  /** Whether someone waits who should not wait for company. */
  private urgent = false;
  /** The callbacks of the write in flight, or undefined when none is. */
  private writing: (() => void)[] | undefined;
  private linger: { until: number; cancel: Cancel } | undefined;
  private closed = false;
  private readonly state: SharedState;
  private readonly ring: Ring;
  private readonly snapshots: Snapshots;

  constructor(private readonly options: JournalOptions) {
    const { store, clock, recovered } = options;
    this.state = recovered.state;
    this.ring = recovered.ring;
    this.lastBatch = recovered.lastBatch;
    this.snapshots = new Snapshots(store, clock, recovered);
    if (!this.snapshots.hasRoomFor(this.lastBatch + 1)) {
      // A copy, because the `shift` that follows changes records in place.
      this.saveSnapshot(
        recovered.stateBatch,
        structuredClone(this.wholeState(this.state.replayedAt)),
      );
    }
  }

  /** Moves every deadline, as the first change of a term. */
  shift(ms: number): void {
    this.state.shift(ms);
    this.shiftMs += ms;
  }

  /**
   * Calls `done` once a batch that holds `changes` is acknowledged, in the order of the calls.
   * With no changes that still proves that what the caller read was current. `lingerMs` lets the
   * commit wait for another to share its sync.
   */
  commit(changes: Change[], lingerMs: number, done: () => void): void {
    if (this.closed) return;
    for (const change of changes) this.changes.push(change);
    this.waiting.push(done);
    if (lingerMs === 0) this.hurry();
    else this.writeWithin(lingerMs);
  }

  /** Calls `done` after everything committed so far, without a write of its own. */
  afterCommits(done: () => void): void {
    if (this.waiting.length > 0) this.commit([], 0, done);
    else if (this.writing) this.writing.push(done);
    else if (!this.closed) done();
  }

  /** An idle relay writes nothing, so only this tells it that another has taken over. */
  lookForSuccessor(): void {
    if (this.writing) return;
    this.ring.read(this.lastBatch + 1).then((found) => {
      if (found && found.batch > this.lastBatch && !this.writing) {
        this.fail(new Error(`another relay won batch ${found.batch}`));
      }
    }, ignore);
  }

  close(): void {
    this.closed = true;
    this.linger?.cancel();
  }

  private writeWithin(ms: number): void {
    const { clock } = this.options;
    const until = clock.steady() + ms;
    if (this.urgent || (this.linger && this.linger.until <= until)) return;
    this.linger?.cancel();
    this.linger = { until, cancel: clock.after(ms, () => this.hurry()) };
  }

  private hurry(): void {
    if (this.urgent) return;
    this.urgent = true;
    if (!this.writing) this.writeSoon();
  }

  private writeSoon(): void {
    this.options.clock.soon(() => {
      if (!this.closed) this.write().catch((error: unknown) => this.fail(error));
    });
  }

  private async write(): Promise<void> {
    const { batchBytes, clock, now } = this.options;
    const { changes, shiftMs, waiting } = this;
    const delta: Delta = { at: now(), shiftMs, counters: this.state.counters(), changes };
    this.linger?.cancel();
    this.linger = undefined;
    this.changes = [];
    this.waiting = [];
    this.shiftMs = 0;
    this.urgent = false;
    this.writing = waiting;

    const startedAt = clock.steady();
    const payload = Buffer.from(JSON.stringify(delta));
    const parts = Math.ceil(payload.length / batchBytes);
    const last = this.lastBatch + parts;
    // Only at this instant is the state in memory exactly the state at `last`.
    const whole = this.snapshots.isDue(last, payload.length)
      ? this.wholeState(delta.at)
      : undefined;
    clock.soon(this.options.meanwhile);
    if (!this.snapshots.hasRoomFor(last)) await this.snapshots.makeRoomFor(last);
    for (let part = 0; part < parts && !this.closed; part++) {
      const header = { batch: this.lastBatch + 1 + part, id: clock.randomId(), part, parts };
      await this.ring.append(header, payload.subarray(part * batchBytes, (part + 1) * batchBytes));
    }
    if (this.closed) return;

    this.lastBatch = last;
    this.options.meter?.committed(clock.steady() - startedAt);
    if (whole) this.saveSnapshot(last, whole);
    for (const done of waiting) if (!this.closed) done();
    this.writing = undefined;
    if (this.urgent) this.writeSoon();
  }

  private wholeState(at: number): Delta {
    return { at, shiftMs: 0, counters: this.state.counters(), changes: this.state.records() };
  }

  private saveSnapshot(batch: number, whole: Delta): void {
    this.snapshots.save(batch, whole).catch((error: unknown) => this.fail(error));
  }

  private fail(error: unknown): void {
    if (this.closed) return;
    this.close();
    this.options.failed(error);
  }
}
