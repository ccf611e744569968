import * as z from "zod";
import {
  type HistoryEntry,
  type HistorySummary,
  mergeSummaries,
} from "../../packages/base/core/history/index.ts";
import { countBefore } from "../../packages/base/core/index.ts";

/** The entries at the places `first` to `last`, which are in the store under `name`. */
const historySegment = z.object({
  name: z.string(),
  first: z.number(),
  last: z.number(),
  bytes: z.number(),
  /** Its summary, with the terms in base64. */
  from: z.number(),
  to: z.number(),
  terms: z.string(),
});
export type SegmentRecord = z.infer<typeof historySegment>;

export interface HistorySegment extends SegmentRecord {
  summary: HistorySummary;
  /** On the last of some segments without a gap: all of them together, so that a query can skip them at once. */
  group?: { size: number; first: number; summary: HistorySummary };
}

export const historyUpdate = z.discriminatedUnion("type", [
  z.object({ type: z.literal("logged"), entries: z.custom<HistoryEntry[]>(Array.isArray) }),
  z.object({ type: z.literal("archived"), segment: historySegment }),
  /** The tail begins after this place, though no segment may have what was before it. */
  z.object({ type: z.literal("skipped"), through: z.number() }),
  /** The segments up to this place are no longer kept. */
  z.object({ type: z.literal("dropped"), through: z.number() }),
]);
export type HistoryUpdate = z.infer<typeof historyUpdate>;

const ENTRIES_PER_UPDATE = 256;
const SEGMENTS_PER_GROUP = 32;

/** About its length as JSON. */
export function entryChars({ key, owner, reason, forced, extent }: HistoryEntry): number {
  const pattern = extent?.shape === "glob" ? extent.pattern : "";
  return (
    110 + key.length + pattern.length + owner.length + reason.length + (forced?.reason.length ?? 0)
  );
}

export function packSummary({
  from,
  to,
  terms,
}: HistorySummary): Pick<SegmentRecord, keyof HistorySummary> {
  return { from, to, terms: Buffer.from(terms.buffer).toString("base64") };
}

function unpackSummary({ from, to, terms }: SegmentRecord): HistorySummary {
  return { from, to, terms: new Int32Array(new Uint8Array(Buffer.from(terms, "base64")).buffer) };
}

/** The start and end of each shared holding and wait, in the order of the journal. Places count from 1. */
export class ClaimHistory {
  /** Oldest first. */
  readonly segments: HistorySegment[] = [];
  readonly tail: HistoryEntry[] = [];
  /** The place before the tail's first. */
  archivedThrough = 0;
  /** The last place that is no longer kept. Any later one that is nowhere was lost. */
  droppedThrough = 0;
  tailChars = 0;
  /** The room that the segments take in the store, and that their summaries take here. */
  storedBytes = 0;
  summaryChars = 0;

  get head(): number {
    return this.archivedThrough + this.tail.length;
  }

  apply(update: HistoryUpdate): void {
    if (update.type === "logged") {
      for (const entry of update.entries) {
        this.tail.push(entry);
        this.tailChars += entryChars(entry);
      }
    } else if (update.type === "archived") {
      const { segment } = update;
      this.segments.push({ ...segment, summary: unpackSummary(segment) });
      this.groupNewest();
      this.tally(segment, 1);
      this.cutTail(segment.last);
    } else if (update.type === "skipped") this.cutTail(update.through);
    else this.drop(update.through);
  }

  /** The updates that build this from nothing. */
  *whole(): Generator<HistoryUpdate> {
    for (const { summary: _summary, group: _group, ...segment } of this.segments) {
      yield { type: "archived", segment };
    }
    if (this.droppedThrough > 0) yield { type: "dropped", through: this.droppedThrough };
    if (this.archivedThrough > 0) yield { type: "skipped", through: this.archivedThrough };
    for (let start = 0; start < this.tail.length; start += ENTRIES_PER_UPDATE) {
      yield { type: "logged", entries: this.tail.slice(start, start + ENTRIES_PER_UPDATE) };
    }
  }

  private groupNewest(): void {
    const members = this.segments.slice(-SEGMENTS_PER_GROUP);
    const [oldest, newest] = [members[0], members[SEGMENTS_PER_GROUP - 1]];
    if (!oldest || !newest || members.some(({ group }) => group)) return;
    const entries = members.reduce((sum, { first, last }) => sum + last - first + 1, 0);
    if (oldest.first + entries - 1 < newest.last) return;
    const summary = mergeSummaries(members.map((member) => member.summary));
    newest.group = { size: members.length, first: oldest.first, summary };
  }

  private drop(through: number): void {
    const count = countBefore(this.segments, ({ last }) => last <= through);
    for (const segment of this.segments.splice(0, count)) this.tally(segment, -1);
    this.droppedThrough = through;
  }

  private cutTail(through: number): void {
    const taken = this.tail.splice(0, through - this.archivedThrough);
    for (const entry of taken) this.tailChars -= entryChars(entry);
    this.archivedThrough = through;
  }

  private tally({ bytes, terms }: SegmentRecord, sign: 1 | -1): void {
    this.storedBytes += sign * bytes;
    this.summaryChars += sign * terms.length;
  }
}
