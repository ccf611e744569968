import { migrate } from "../../../local-server/store/migrations.ts";
import { openDatabase, type Statement } from "../../../packages/base/sqlite/sqlite.ts";

export const DISK_FULL = "database or disk is full";

/** Real SQLite, in memory. Making one costs more than a whole run, so disks are wiped and reused. */
export class Disk {
  private static readonly spare: Disk[] = [];
  readonly db = openDatabase(":memory:");
  /** How many of the next commits fail. */
  failures = 0;
  committed = () => {};
  private readonly tables: unknown[];
  private readonly wipe: Statement[];

  private constructor() {
    const { db } = this;
    migrate(db);
    const prepare = db.prepare.bind(db);
    const statements = new Map<string, unknown>();
    const commit = prepare("COMMIT");
    statements.set("COMMIT", {
      run: () => {
        if (this.failures > 0 && this.failures--) throw new Error(DISK_FULL);
        commit.run();
        this.committed();
      },
    });
    db.prepare = ((sql: string) =>
      statements.get(sql) ?? statements.set(sql, prepare(sql)).get(sql)) as typeof db.prepare;
    this.tables = prepare(
      "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE '%_schema'",
    )
      .pluck()
      .all();
    this.wipe = this.tables.map((table) => prepare(`DELETE FROM ${table}`));
  }

  static take() {
    return Disk.spare.pop() ?? new Disk();
  }

  /** What cloning an image does. `original` must be between commits. */
  copyFrom(original: Disk) {
    for (const table of this.tables) {
      // This leaves out generated columns.
      const names = original.db.prepare("SELECT name FROM pragma_table_info(?)").pluck().all(table);
      const columns = names.map((name) => `"${name}"`);
      const sql = `INSERT INTO ${table} (${columns}) VALUES (${names.map(() => "?")})`;
      for (const row of original.db.prepare(`SELECT ${columns} FROM ${table}`).all() as object[]) {
        this.db.prepare(sql).run(...Object.values(row));
      }
    }
  }

  /** What a crash does to a disk. */
  loseUncommitted() {
    if (this.db.inTransaction) this.db.exec("ROLLBACK");
  }

  giveBack() {
    this.loseUncommitted();
    for (const statement of this.wipe) statement.run();
    this.failures = 0;
    Disk.spare.push(this);
  }
}
