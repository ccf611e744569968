import * as z from "zod";
import { BusError } from "../../packages/base/core/index.ts";
import { type Consumed, type GroupRow, STREAMS } from "../../packages/base/protocol/index.ts";
import { charsOf, type EntryRow, entryOf, entryRow, PAGE_CHARS } from "./entry.ts";
import type { Stream } from "./stream.ts";

const MOST_PENDING = 10_000;

export const groupRecord = z.object({
  stream: z.enum(STREAMS),
  name: z.string(),
  /** The newest entry that a consumer has had. */
  cursor: z.number(),
  ackWithinMs: z.number(),
  maxTries: z.number(),
});
export type GroupRecord = z.infer<typeof groupRecord>;

/** Entries that one consumer took together, and has yet to ack. */
export const pendingBatch = z.object({
  id: z.number(),
  stream: z.enum(STREAMS),
  groupName: z.string(),
  consumer: z.string(),
  entryIds: z.array(z.number()),
  tries: z.number(),
  dueAt: z.number(),
  /** A retried dead letter brings a copy of its entry, which the stream may have dropped. */
  retried: entryRow.optional(),
});
export type PendingBatch = z.infer<typeof pendingBatch>;
type NewBatch = Omit<PendingBatch, "id" | "stream" | "groupName">;

/** Stores what a group changed, and watches the deadlines of its batches. */
export interface GroupStorage {
  addBatch(batch: Omit<PendingBatch, "id">): PendingBatch;
  /** A batch with no entries left is deleted. */
  saveBatch(batch: PendingBatch): void;
  saveGroup(record: GroupRecord): void;
}

/** One consumer group: how far it has read, and which consumer has yet to ack which entries. */
export class Group {
  /** By entry, in the order of their ids, but for retried dead letters. */
  private readonly pending = new Map<number, PendingBatch>();
  private readonly overdue = new Set<PendingBatch>();

  constructor(
    readonly record: GroupRecord,
    private readonly stream: Stream,
    private readonly storage: GroupStorage,
  ) {}

  track(batch: PendingBatch): void {
    for (const id of batch.entryIds) this.pending.set(id, batch);
  }

  /** The group has yet to get, or to ack, no entry of the stream below this id. */
  oldestNeeded(): number {
    for (const [id, { retried }] of this.pending) if (!retried) return id;
    return this.record.cursor + 1;
  }

  /** Puts a batch's entries ahead of the new ones, for the next consumer who asks. */
  redeliver(batch: PendingBatch): void {
    this.overdue.add(batch);
    this.stream.wakeReaders();
  }

  redeliverAll(): void {
    for (const batch of new Set(this.pending.values())) this.redeliver(batch);
  }

  hasOverdue(): boolean {
    return this.overdue.size > 0;
  }

  pendingCount(): number {
    return this.pending.size;
  }

  /** Offers a dead letter's entry again, with all its tries. */
  retry(retried: EntryRow): void {
    this.addBatch({ consumer: "(retried)", entryIds: [retried.id], tries: 0, dueAt: 0, retried });
  }

  /** For a consumer that searches for the entries that it wants. It passes over the rest, to `reached`. */
  takeFound(consumer: string, entryIds: number[], reached: number, dueAt: number): void {
    if (entryIds.length > 0) this.addBatch({ consumer, entryIds, tries: 1, dueAt });
    this.record.cursor = reached;
    this.storage.saveGroup(this.record);
  }

  /** With `backoffMs`, it takes only entries that are overdue, and gives each try that long. */
  take(
    consumer: string,
    count: number,
    now: number,
    backoffMs?: (tries: number) => number,
  ): Consumed {
    const { record } = this;
    const { table } = this.stream;
    const taken: Consumed = { entries: [], missed: 0 };
    let chars = 0;
    const room = (): number => (chars < PAGE_CHARS ? count - taken.entries.length : 0);
    const deliver = (rows: Iterable<EntryRow>, tries: number, retried?: EntryRow): number[] => {
      const entryIds: number[] = [];
      for (const row of rows) {
        entryIds.push(row.id);
        taken.entries.push({ ...entryOf(row), tries });
        chars += charsOf(row);
        if (room() === 0) break;
      }
      const dueAt = now + (backoffMs?.(tries) ?? record.ackWithinMs);
      if (entryIds.length > 0) this.addBatch({ consumer, entryIds, tries, dueAt, retried });
      return entryIds;
    };

    for (const batch of this.overdue) {
      if (room() === 0) break;
      const { entryIds, tries, retried } = batch;
      if (!retried) taken.missed += this.ack(entryIds.filter((id) => id <= table.dropped));
      deliver(this.entriesOf(batch, batch.entryIds), tries + 1, retried);
      this.shrink(batch);
    }
    if (backoffMs) return taken;

    const wanted = Math.min(room(), MOST_PENDING - this.pending.size);
    const start = Math.max(record.cursor, table.dropped);
    const fresh = deliver(table.read(start + 1, table.head, wanted), 1);
    taken.missed += table.countBetween(record.cursor, start);
    const reached = fresh.at(-1) ?? start;
    if (reached > record.cursor) {
      record.cursor = reached;
      this.storage.saveGroup(record);
    }
    if (wanted <= 0 && taken.entries.length + taken.missed === 0) {
      const pending = `${MOST_PENDING.toLocaleString("en-US")} entries that are not acked`;
      throw new BusError("limit", `${record.name} is at the limit of ${pending}. Ack some first`);
    }
    return taken;
  }

  consumerWith(id: number): string | undefined {
    return this.pending.get(id)?.consumer;
  }

  /** Returns how many of `ids` were pending. A late ack counts, as the work was done. */
  ack(ids: number[]): number {
    const before = this.pending.size;
    const touched = new Set(ids.map((id) => this.pending.get(id)));
    for (const id of ids) this.pending.delete(id);
    for (const batch of touched) if (batch) this.shrink(batch);
    return before - this.pending.size;
  }

  ackAll(): void {
    this.ack([...this.pending.keys()]);
  }

  /** The entries of a batch that retention has not dropped. */
  *entriesOf({ retried }: PendingBatch, ids: number[]): Generator<EntryRow> {
    for (const id of ids) yield* retried ? [retried] : this.stream.table.read(id, id);
  }

  row(): GroupRow {
    const { stream, name, cursor, ackWithinMs, maxTries } = this.record;
    const { table } = this.stream;
    const pending = new Map<string, number>();
    for (const { consumer } of this.pending.values()) {
      pending.set(consumer, (pending.get(consumer) ?? 0) + 1);
    }
    return {
      stream,
      group: name,
      lag: table.countBetween(cursor, table.head),
      pending: Object.fromEntries(pending),
      ack_within_ms: ackWithinMs,
      max_tries: maxTries,
    };
  }

  private addBatch(batch: NewBatch): void {
    const { stream, name: groupName } = this.record;
    this.track(this.storage.addBatch({ stream, groupName, ...batch }));
  }

  /** Takes out of `batch` the entries that were acked, or have gone to another consumer. */
  private shrink(batch: PendingBatch): void {
    batch.entryIds = batch.entryIds.filter((id) => this.pending.get(id) === batch);
    if (batch.entryIds.length === 0) this.overdue.delete(batch);
    this.storage.saveBatch(batch);
  }
}
