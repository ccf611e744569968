import { existsSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { setImmediate as yieldToBb } from "node:timers/promises";
import Database from "better-sqlite3";
import { z } from "zod";

const ROWS_PER_STEP = 100;

export const oldTime = z.string().transform(Date.parse).pipe(z.number());

/** One of the earlier plugin's databases. It is read from a copy, because SQLite writes on opening. */
export class EarlierFile {
  /** Rows that were not what the earlier plugin writes. */
  unreadable = 0;
  private readonly db: Database.Database;
  private readonly signal: AbortSignal;

  private constructor(db: Database.Database, signal: AbortSignal) {
    this.db = db;
    this.signal = signal;
  }

  /** A file that is absent reads as an empty one. */
  static async open(path: string, scratch: string, signal: AbortSignal): Promise<EarlierFile> {
    const copy = join(scratch, basename(path));
    for (const suffix of ["", "-wal"])
      if (existsSync(path + suffix)) await copyFile(path + suffix, copy + suffix);
    return new EarlierFile(new Database(copy), signal);
  }

  has(table: string, column: string): boolean {
    const sql = "SELECT 1 FROM pragma_table_info(?) WHERE name = ?";
    return this.db.prepare(sql).get(table, column) !== undefined;
  }

  value(sql: string): unknown {
    return this.db.prepare(sql).pluck().get();
  }

  /** The rows of a table that has the column `order`, a few at a time so that bb keeps running. */
  async *rows<Row>(table: string, order: string, schema: z.ZodType<Row>): AsyncGenerator<Row> {
    if (!this.has(table, order)) return;
    let count = 0;
    for (const row of this.db.prepare(`SELECT * FROM ${table} ORDER BY ${order}`).iterate()) {
      if (++count % ROWS_PER_STEP === 0) await yieldToBb(undefined, { signal: this.signal });
      const parsed = schema.safeParse(row);
      if (parsed.success) yield parsed.data;
      else this.unreadable++;
    }
  }

  close(): void {
    this.db.close();
  }
}
