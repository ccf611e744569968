import { type Clock, ignore } from "../../packages/base/system/index.ts";
import type { Change, Delta } from "../state/index.ts";
import type { Recovered } from "./recover.ts";
import { rewrite } from "./rewrite.ts";

export const BATCH_BYTES = 512 * 1024;
const STALLED_MS = 1_000;

interface JournalOptions {
  clock: Clock;
  batchBytes: number;
  now(): number;
  /** A commit was acknowledged, after this long. */
  committed(ms: number): void;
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
  /** The callbacks of the write in flight, or undefined when none is. */
  private writing: (() => void)[] | undefined;
  private writingSince = 0;
  private closed = false;

  constructor(
    private recovered: Recovered,
    private readonly options: JournalOptions,
  ) {
    const { state, snapshots, lastBatch, stateBatch } = recovered;
    this.lastBatch = lastBatch;
    if (snapshots.hasRoomFor(lastBatch + 1)) return;
    // The ring is full. The snapshot is of a copy, because `shift` changes records in place.
    this.saveSnapshot(stateBatch, structuredClone(state.whole(state.replayedAt)));
  }

  /** The store has been slow to take a write, as during an election. */
  get isStalled(): boolean {
    return !!this.writing && this.options.clock.steady() - this.writingSince >= STALLED_MS;
  }

  /** Moves every deadline, as the first change of a term. */
  shift(ms: number): void {
    this.recovered.state.shift(ms);
    this.shiftMs += ms;
  }

  /**
   * Calls `done` once a batch that holds `changes` is acknowledged, in the order of the calls.
   * With no changes that still proves that what the caller read was current.
   */
  commit(changes: Change[], done: () => void): void {
    if (this.closed) return;
    for (const change of changes) this.changes.push(change);
    this.waiting.push(done);
    if (this.waiting.length === 1 && !this.writing) this.writeSoon();
  }

  /** Calls `done` after everything committed so far, without a write of its own. */
  afterCommits(done: () => void): void {
    if (this.waiting.length > 0) this.commit([], done);
    else if (this.writing) this.writing.push(done);
    else if (!this.closed) done();
  }

  /** An idle relay writes nothing, so only this tells it that another has taken over. */
  lookForSuccessor(): void {
    if (this.writing) return;
    this.recovered.ring.read(this.lastBatch + 1).then((found) => {
      if (found && found.batch > this.lastBatch && !this.writing) {
        this.fail(new Error(`another relay won batch ${found.batch}`));
      }
    }, ignore);
  }

  close(): void {
    this.closed = true;
    this.recovered.ring.abandon();
  }

  private writeSoon(): void {
    this.options.clock.soon(() => {
      if (!this.closed) this.write().catch((error: unknown) => this.fail(error));
    });
  }

  private async write(): Promise<void> {
    const { batchBytes, clock, now } = this.options;
    const { store, state, ring, snapshots } = this.recovered;
    const { changes, shiftMs, waiting } = this;
    const delta: Delta = { at: now(), shiftMs, counters: state.counters(), changes };
    this.changes = [];
    this.waiting = [];
    this.shiftMs = 0;
    this.writing = waiting;

    this.writingSince = clock.steady();
    const payload = Buffer.from(JSON.stringify(delta));
    const parts = Math.ceil(payload.length / batchBytes);
    const last = this.lastBatch + parts;
    snapshots.tailBytes += payload.length;
    const closes = state.unsealed < store.unsealed || undefined;
    // A snapshot must be of the state at `last`, and the state moves on during the write.
    const whole = (closes || snapshots.isDue(last)) && state.whole(delta.at);
    if (closes || !snapshots.hasRoomFor(last)) await snapshots.makeRoomFor(last);
    for (let part = 0; part < parts && !this.closed; part++) {
      const header = {
        batch: this.lastBatch + 1 + part,
        id: clock.randomId(),
        part,
        parts,
        closes,
      };
      await ring.append(header, payload.subarray(part * batchBytes, (part + 1) * batchBytes));
    }
    if (whole && closes && !this.closed)
      this.recovered = await rewrite(this.recovered, last, whole, clock);
    if (this.closed) return;

    this.lastBatch = last;
    this.options.committed(clock.steady() - this.writingSince);
    if (whole && !closes) this.saveSnapshot(last, whole);
    for (const done of waiting) if (!this.closed) done();
    this.writing = undefined;
    if (this.waiting.length > 0) this.writeSoon();
  }

  private saveSnapshot(batch: number, whole: Delta): void {
    this.recovered.snapshots.save(batch, whole).catch((error: unknown) => this.fail(error));
  }

  private fail(error: unknown): void {
    if (this.closed) return;
    this.close();
    this.options.failed(error);
  }
}
