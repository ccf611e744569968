import { type HistoryEntry, summarise } from "../../packages/base/core/history/index.ts";
import { DAY, HOUR } from "../../packages/base/core/index.ts";
import { type ArchiveOptions, Archiver, encodeSegment } from "../journal/index.ts";
import {
  type ClaimHistory,
  entryChars,
  packSummary,
  type SegmentRecord,
  type Transaction,
} from "../state/index.ts";

export const KEEP_HISTORY_MS = 90 * DAY;

const MEBI = 1024 * 1024;
/** Past either of the first two the oldest segments go, whatever their age. */
const MOST = { storedBytes: 256 * MEBI, summaryChars: 16 * MEBI, tailChars: 32 * MEBI };
/** A tail that has not filled a segment by then is written as it is. */
const QUIET_MS = HOUR;
const SEGMENTS_AT_ONCE = 16;

interface HistoryOptions extends ArchiveOptions {
  keepMs: number;
  now(): number;
}

/** Moves the history of claims to the store, and drops what is no longer to be kept. */
export class HistoryArchive extends Archiver {
  private readonly history: ClaimHistory;

  constructor(override readonly options: HistoryOptions) {
    super(options, "claims");
    this.history = options.state.history;
    if (this.history.head > 0) this.sweepSoon();
  }

  /** Claims go on while the store takes no segments, so the tail must stop growing somewhere. */
  boundTail(txn: Transaction): void {
    const { history } = this;
    if (history.tailChars <= MOST.tailChars) return;
    const lost = takeChars(history.tail, 0, history.tailChars - MOST.tailChars / 2).length;
    txn.updateHistory({ type: "skipped", through: history.archivedThrough + lost });
    this.options.log.error({ lost }, "dropped a part of the history of claims");
  }

  protected segments(): { name: string }[] {
    return this.history.segments;
  }

  protected hasWork(): boolean {
    return this.countExcess() > 0 || this.isDue(0, this.history.tailChars);
  }

  protected async work(): Promise<void> {
    await this.dropExcess();
    await this.archive();
  }

  /** Whether the tail from `start` on, which has `chars`, is to be a segment now. */
  private isDue(start: number, chars: number): boolean {
    const { segmentChars, keepMs, now } = this.options;
    const oldest = this.history.tail[start];
    if (!oldest) return false;
    // The relay that wrote it may have had a later clock.
    return chars >= segmentChars || Math.abs(now() - oldest.at) >= Math.min(QUIET_MS, keepMs);
  }

  private async archive(): Promise<void> {
    const { history } = this;
    const { segmentChars, run } = this.options;
    const { archivedThrough } = history;
    const runs: { first: number; entries: HistoryEntry[] }[] = [];
    let [start, chars] = [0, history.tailChars];
    while (runs.length < SEGMENTS_AT_ONCE && this.isDue(start, chars)) {
      const entries = takeChars(history.tail, start, segmentChars);
      runs.push({ first: archivedThrough + start + 1, entries });
      start += entries.length;
      for (const entry of entries) chars -= entryChars(entry);
    }
    const segments: SegmentRecord[] = [];
    // One after the other, so that requests are served between them.
    for (const { first, entries } of runs) segments.push(await this.write(first, entries));
    if (segments.length === 0) return;
    await run((txn) => {
      if (history.archivedThrough !== archivedThrough) return this.sweepSoon();
      for (const segment of segments) txn.updateHistory({ type: "archived", segment });
    });
  }

  private async write(first: number, entries: HistoryEntry[]): Promise<SegmentRecord> {
    const { clock, store } = this.options;
    const [name, packed] = [clock.randomId(), encodeSegment(entries)];
    await store.write(name, packed);
    const last = first + entries.length - 1;
    return { name, first, last, bytes: packed.length, ...packSummary(summarise(entries)) };
  }

  /** How many of the oldest segments are too old, or too much. */
  private countExcess(): number {
    const { keepMs, now } = this.options;
    let { storedBytes, summaryChars } = this.history;
    let count = 0;
    for (const { to, bytes, terms } of this.history.segments) {
      const fits = storedBytes <= MOST.storedBytes && summaryChars <= MOST.summaryChars;
      if (fits && to >= now() - keepMs) break;
      storedBytes -= bytes;
      summaryChars -= terms.length;
      count++;
    }
    return count;
  }

  private async dropExcess(): Promise<void> {
    const { store, run } = this.options;
    const excess = this.history.segments.slice(0, this.countExcess());
    const through = excess.at(-1)?.last;
    if (through === undefined) return;
    await run((txn) => txn.updateHistory({ type: "dropped", through }));
    for (const { name } of excess) await store.remove(name);
  }
}

/** The entries from `start` on, up to the one that reaches `most` characters. */
function takeChars(tail: HistoryEntry[], start: number, most: number): HistoryEntry[] {
  const entries: HistoryEntry[] = [];
  for (let chars = 0, entry = tail[start]; entry && chars < most; ) {
    entries.push(entry);
    chars += entryChars(entry);
    entry = tail[start + entries.length];
  }
  return entries;
}
