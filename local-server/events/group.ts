import { z } from "zod";
import { BusError } from "../../packages/base/core/errors.ts";
import { STREAMS } from "../../packages/base/protocol/envelope.ts";
import type { Consumed, GroupRow } from "../../packages/base/protocol/operations/events.ts";
import { entryOf, type Line, PAGE_CHARS } from "./line.ts";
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

/** Entries that one consumer took together, and has yet to ack. One record serves them all. */
export const loanRecord = z.object({
  id: z.string(),
  group: z.string(),
  consumer: z.string(),
  ids: z.array(z.number()),
  tries: z.number(),
  dueAt: z.number(),
  /** A retried dead letter brings its own line, which the stream may have dropped. */
  text: z.string().optional(),
});
export type Loan = z.infer<typeof loanRecord>;

/** Stores what a group changed, and watches the deadlines of its loans. */
export interface Ledger {
  open(terms: Omit<Loan, "id">): Loan;
  /** A loan with no ids left is over. */
  saveLoan(loan: Loan): void;
  saveGroup(group: Group): void;
}

export function groupKey(stream: string, name: string): string {
  return `${stream} ${name}`;
}

/** One consumer group: how far it has read, and which entries are out with whom. */
export class Group {
  readonly key: string;
  /** In the order of their ids, but for retried dead letters. */
  private readonly loanOf = new Map<number, Loan>();
  private readonly overdue = new Set<Loan>();

  constructor(
    readonly record: GroupRecord,
    private readonly stream: Stream,
    private readonly ledger: Ledger,
  ) {
    this.key = groupKey(record.stream, record.name);
  }

  track(loan: Loan): void {
    for (const id of loan.ids) this.loanOf.set(id, loan);
  }

  loans(): Loan[] {
    return [...new Set(this.loanOf.values())];
  }

  /** The id of the oldest entry of the stream that the group has yet to get, or to ack. */
  oldestNeeded(): number {
    for (const [id, { text }] of this.loanOf) if (text === undefined) return id;
    return this.stream.chunks.gaps.above(this.record.cursor);
  }

  /** Puts a loan's entries ahead of the new ones, for the next consumer who asks. */
  recall(loan: Loan): void {
    this.overdue.add(loan);
    this.stream.wakeReaders();
  }

  take(consumer: string, count: number, now: number): Consumed {
    const { record } = this;
    const { chunks } = this.stream;
    const taken: Consumed = { entries: [], missed: 0 };
    let chars = 0;
    const room = (): number => (chars < PAGE_CHARS ? count - taken.entries.length : 0);
    const lend = (lines: Iterable<Line>, tries: number, text?: string): number[] => {
      const ids: number[] = [];
      for (const line of lines) {
        ids.push(line.id);
        taken.entries.push({ ...entryOf(line), tries });
        chars += line.text.length;
        if (room() === 0) break;
      }
      const dueAt = now + record.ackWithinMs;
      if (ids.length > 0) {
        this.track(this.ledger.open({ group: this.key, consumer, ids, tries, dueAt, text }));
      }
      return ids;
    };

    for (const loan of this.overdue) {
      if (room() === 0) break;
      if (loan.text === undefined) {
        taken.missed += this.ack(loan.ids.filter((id) => id <= chunks.dropped));
      }
      lend(this.linesOf(loan), loan.tries + 1, loan.text);
      this.shrink(loan);
    }

    const wanted = Math.min(room(), MOST_PENDING - this.loanOf.size);
    const start = Math.max(record.cursor, chunks.dropped);
    const first = chunks.gaps.above(start);
    const fresh = wanted > 0 ? lend(chunks.read(first, first + wanted - 1), 1) : [];
    taken.missed += chunks.gaps.entriesBetween(record.cursor, start);
    const reached = fresh.at(-1) ?? start;
    if (reached > record.cursor) {
      record.cursor = reached;
      this.ledger.saveGroup(this);
    }
    if (wanted <= 0 && taken.entries.length + taken.missed === 0) {
      const pending = `${MOST_PENDING.toLocaleString("en-US")} entries that are not acked`;
      throw new BusError("limit", `${record.name} is at the limit of ${pending}. Ack some first`);
    }
    return taken;
  }

  /** Returns how many of `ids` were pending. A late ack counts, as the work was done. */
  ack(ids: number[]): number {
    const before = this.loanOf.size;
    const touched = new Set(ids.map((id) => this.loanOf.get(id)));
    for (const id of ids) this.loanOf.delete(id);
    for (const loan of touched) if (loan) this.shrink(loan);
    return before - this.loanOf.size;
  }

  ackAll(): void {
    this.ack([...this.loanOf.keys()]);
  }

  /** The lines of a loan that are still to be had. */
  *linesOf({ ids, text }: Loan): Generator<Line> {
    const [first, last] = [ids[0], ids.at(-1)];
    if (first === undefined || last === undefined) return;
    if (text !== undefined) return yield { id: first, text };
    const wanted = new Set(ids);
    for (const line of this.stream.chunks.read(first, last)) if (wanted.has(line.id)) yield line;
  }

  row(): GroupRow {
    const { stream, name, cursor, ackWithinMs, maxTries } = this.record;
    const { gaps, head } = this.stream.chunks;
    const pending = new Map<string, number>();
    for (const { consumer } of this.loanOf.values()) {
      pending.set(consumer, (pending.get(consumer) ?? 0) + 1);
    }
    return {
      stream,
      group: name,
      lag: gaps.entriesBetween(cursor, head),
      pending: Object.fromEntries(pending),
      ack_within_ms: ackWithinMs,
      max_tries: maxTries,
    };
  }

  /** Leaves in `loan` only the entries that are still out on it. */
  private shrink(loan: Loan): void {
    loan.ids = loan.ids.filter((id) => this.loanOf.get(id) === loan);
    if (loan.ids.length === 0) this.overdue.delete(loan);
    this.ledger.saveLoan(loan);
  }
}
