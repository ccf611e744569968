import { existsSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { setImmediate as yieldToBb } from "node:timers/promises";
import * as z from "zod";
import { type Database, openDatabase } from "../../../base/sqlite/index.ts";

const ROWS_PER_TURN = 100;

export const oldTime = z.string().transform(Date.parse).pipe(z.number());

/** One of the earlier plugin's databases. It is read from a copy, because SQLite writes on opening. */
export class LegacyDatabase {
  /** Rows that were not what the earlier plugin writes. */
  unreadable = 0;

  private constructor(
    private readonly db: Database,
    private readonly signal: AbortSignal,
  ) {}

  /** A file that is absent reads as an empty one. */
  static async open(path: string, scratch: string, signal: AbortSignal): Promise<LegacyDatabase> {
    const copy = join(scratch, basename(path));
    for (const suffix of ["", "-wal"]) {
      if (existsSync(path + suffix)) await copyFile(path + suffix, copy + suffix);
    }
    // Closing a writable copy would fold its log into it, all in one turn of bb's loop.
    const db = existsSync(copy) ? openDatabase(copy, { readonly: true }) : openDatabase(":memory:");
    return new LegacyDatabase(db, signal);
  }

  has(table: string, column: string): boolean {
    const sql = "SELECT 1 FROM pragma_table_info(?) WHERE name = ?";
    return this.db.prepare(sql).get(table, column) !== undefined;
  }

  value(sql: string): unknown {
    return this.db.prepare(sql).pluck().get();
  }

  /** The greatest number in a column of `messages`, or 0. */
  highest(column: string): number {
    if (!this.has("messages", column)) return 0;
    // To SQLite, any text is greater than any number.
    const sql = `SELECT max(${column}) FROM messages WHERE ${column} <= ${Number.MAX_SAFE_INTEGER}`;
    return Math.floor(Number(this.value(sql)));
  }

  /** How many messages have no number from 1 to `last` in `column`, and so are in no range. */
  outside(column: string, last: number): number {
    if (!this.has("messages", column)) return 0;
    const beyond = `${column} IS NULL OR ${column} < 1 OR ${column} > ${last}`;
    return Number(this.value(`SELECT count(*) FROM messages WHERE ${beyond}`));
  }

  /**
   * The rows of a table that has the column `order`, a few at a time so that bb keeps running.
   * With a `range`, only those whose `order` is above its start and not above its end.
   */
  async *rows<Row>(
    table: string,
    order: string,
    schema: z.ZodType<Row>,
    range: [after: number, last: number] | [] = [],
  ): AsyncGenerator<Row> {
    if (!this.has(table, order)) return;
    const within = range.length > 0 ? `WHERE ${order} > ? AND ${order} <= ?` : "";
    const sql = `SELECT * FROM ${table} ${within} ORDER BY ${order}`;
    let count = 0;
    for (const row of this.db.prepare(sql).iterate(...range)) {
      if (++count % ROWS_PER_TURN === 0) await yieldToBb(undefined, { signal: this.signal });
      const parsed = schema.safeParse(row);
      if (parsed.success) yield parsed.data;
      else this.unreadable++;
    }
  }

  close(): void {
    this.db.close();
  }
}
