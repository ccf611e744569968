import * as z from "zod";
import type { StreamName } from "../../packages/base/protocol/index.ts";
import type { Store } from "../store/index.ts";
import { charsOf, type EntryRow } from "./entry.ts";

/** A call into SQLite costs as much as a row does, so many rows share a statement. */
const ROWS_PER_INSERT = [32, 8, 1];
const COLUMNS = 7;
/** These bound how long one statement takes, even when every entry is as large as it may be. */
const ROWS_PER_READ = 64;
const ROWS_PER_TRIM = 512;
/** A stream is trimmed once it is this full, so that most commits delete nothing. */
const TRIM_AT = 1.01;

/** How much of a stream is kept. */
export interface Retention {
  entries: number;
  chars: number;
}

/** Where an entry lies in its stream. `start` counts the characters of all entries before it. */
interface Place {
  id: number;
  start: number;
}

/** Ids that a restore skipped, because entries that were lost may have had them. */
const skippedIds = z.array(z.object({ first: z.int(), last: z.int() }));

/** The table of one stream, with a row for each entry. Rows are added at its end and dropped at its start. */
export class StreamTable {
  /** The highest id that was given or skipped. */
  head: number;
  private totalChars: number;
  private oldest: Place;
  private readonly skipped: z.infer<typeof skippedIds>;
  private unwritten: unknown[] = [];
  private addedSinceTrim = 0;
  private readonly inserts: { sql: string; takes: number }[];

  constructor(
    private readonly store: Store,
    private readonly name: StreamName,
  ) {
    const last = store.get<EntryRow & Place>(`SELECT * FROM ${name} ORDER BY id DESC LIMIT 1`);
    this.skipped = store.readMeta(`gaps in ${name}`, skippedIds) ?? [];
    this.head = Math.max(last?.id ?? 0, this.skipped.at(-1)?.last ?? 0);
    this.totalChars = last ? last.start + charsOf(last) : 0;
    this.oldest = this.placeFrom(0) ?? { id: 1, start: 0 };
    // With OR FAIL, SQLite keeps no journal to undo one statement. A failure undoes the whole commit.
    this.inserts = ROWS_PER_INSERT.map((rows) => ({
      sql: `INSERT OR FAIL INTO ${name} VALUES ${Array(rows).fill("(?, ?, ?, ?, ?, ?, ?)")}`,
      takes: rows * COLUMNS,
    }));
  }

  /** The id of the newest entry that retention has dropped, or 0. */
  get dropped(): number {
    return this.oldest.id - 1;
  }

  /** Adds an entry, which has the id after `head`, for the next `write`. */
  add(row: EntryRow): void {
    const { id, at, type, ref, payload, origin } = row;
    this.unwritten.push(id, at, type, ref, payload, origin, this.totalChars);
    this.head = id;
    this.totalChars += charsOf(row);
    this.addedSinceTrim++;
  }

  write(): void {
    const values = this.unwritten;
    this.unwritten = [];
    let at = 0;
    for (const { sql, takes } of this.inserts) {
      while (at + takes <= values.length) {
        this.store.run(sql, ...values.slice(at, at + takes));
        at += takes;
      }
    }
  }

  /** Gives the next entry an id above `id`, which is above `head`. */
  skipPast(id: number): void {
    this.skipped.push({ first: this.head + 1, last: id });
    this.store.writeMeta(`gaps in ${this.name}`, this.skipped);
    this.head = id;
  }

  /** How many entries there were with an id above `after`, up to `to`. */
  countBetween(after: number, to: number): number {
    const span = (low: number, high: number): number =>
      Math.max(0, Math.min(high, to) - Math.max(low, after));
    return this.skipped.reduce((n, { first, last }) => n - span(first - 1, last), span(after, to));
  }

  /** Up to `most` of the entries from `first` to `last` that are still kept, read as they are asked for. */
  *read(
    first: number,
    last: number,
    most: number = Infinity,
    order: "ASC" | "DESC" = "ASC",
  ): Generator<EntryRow> {
    this.write();
    const sql = `SELECT id, at, type, ref, payload, origin FROM ${this.name}
      WHERE id BETWEEN ? AND ? ORDER BY id ${order} LIMIT ?`;
    for (let [low, high, left] = [first, last, most]; left > 0 && low <= high; ) {
      const rows = this.store.all<EntryRow>(sql, low, high, Math.min(left, ROWS_PER_READ));
      const reached = rows.at(-1)?.id;
      if (reached === undefined) return;
      yield* rows;
      left -= rows.length;
      if (order === "ASC") low = reached + 1;
      else high = reached - 1;
    }
  }

  /** The entries from `first` to `last` of the types `glob`, with `text` in their payload. Newest first. */
  readMatching(first: number, last: number, glob: string, text: string): EntryRow[] {
    this.write();
    const sql = `SELECT id, at, type, ref, payload, origin FROM ${this.name}
      WHERE id BETWEEN ? AND ? AND type GLOB ? AND instr(payload, ?) ORDER BY id DESC`;
    return this.store.all<EntryRow>(sql, first, last, glob, text);
  }

  /** The id of the last entry from before the time `at`, if one is kept. */
  lastBefore(at: number): number | undefined {
    let found: number | undefined;
    for (let [low, high] = [this.dropped + 1, this.head]; low <= high; ) {
      const middle = Math.floor((low + high) / 2);
      const [row] = this.read(middle, high, 1);
      if (row && row.at < at) [found, low] = [row.id, row.id + 1];
      else high = middle - 1;
    }
    return found;
  }

  /** The highest id below `id` that was not skipped. */
  idBefore(id: number): number {
    const gap = this.skipped.find(({ first, last }) => first < id && id - 1 <= last);
    return gap ? this.idBefore(gap.first) : id - 1;
  }

  /** Whether the entries from `id` on are as much as `keep` allows. */
  isFullFrom(id: number, keep: Retention): boolean {
    this.write();
    const place = this.placeFrom(id);
    return place !== undefined && this.fullness(place, keep) >= 1;
  }

  isFull(keep: Retention): boolean {
    return this.fullness(this.oldest, keep) >= 1;
  }

  /**
   * Drops some of what `keep` has no room for: more than was added since the last call, but never so
   * much that the server stalls, and no entry from `neededFrom()` on. Returns whether it dropped any.
   */
  trim(keep: Retention, neededFrom: () => number): boolean {
    const most = ROWS_PER_TRIM + this.addedSinceTrim;
    this.addedSinceTrim = 0;
    if (this.fullness(this.oldest, keep) <= TRIM_AT) return false;
    const excess = this.countBetween(this.dropped, this.head) - keep.entries;
    const sql = `SELECT max(id) AS id, start FROM
      (SELECT id, start FROM ${this.name} WHERE id <= ? ORDER BY id LIMIT ?) WHERE start <= ?`;
    const [rows, lastStart] =
      excess > 0 ? [Math.min(excess, most), this.totalChars] : [most, this.totalChars - keep.chars];
    const firstKept = this.store.get<Place>(sql, neededFrom(), rows + 1, lastStart);
    if (!firstKept?.id || firstKept.id === this.oldest.id) return false;
    this.store.run(`DELETE FROM ${this.name} WHERE id < ?`, firstKept.id);
    this.oldest = firstKept;
    return true;
  }

  /** How much of `keep` the entries from one on take, as a fraction. */
  private fullness({ id, start }: Place, keep: Retention): number {
    const entries = this.countBetween(id - 1, this.head);
    return Math.max(entries / keep.entries, (this.totalChars - start) / keep.chars);
  }

  private placeFrom(id: number): Place | undefined {
    const sql = `SELECT id, start FROM ${this.name} WHERE id >= ? ORDER BY id LIMIT 1`;
    return this.store.get<Place>(sql, id);
  }
}
