import type { z } from "zod";
import { parseJson } from "../../packages/protocol/parse.ts";
import type { Store } from "./store.ts";

interface Change {
  table: string;
  id: string;
  value: unknown;
}

/**
 * Keeps a set of records that live in memory. Only a record's last change in a commit is written,
 * and always at the end of the table: rows in the order of their keys would dirty a page each.
 */
export class RecordStore<C extends Change> {
  private readonly unwritten = new Map<string, C>();
  private readonly rows = new Map<string, number>();
  private lastRow = 0;
  private cleared = false;
  private readonly store: Store;
  private readonly space: string;

  constructor(store: Store, space: string) {
    this.store = store;
    this.space = space;
  }

  /** Call it once, before anything is noted. */
  load(schema: z.ZodType<C>): C[] {
    const sql = "SELECT row, change FROM records WHERE space = ? ORDER BY row";
    return this.store.all<{ row: number; change: string }>(sql, this.space).map((stored) => {
      const change = parseJson(schema, stored.change, "a stored record");
      this.rows.set(nameOf(change), stored.row);
      this.lastRow = stored.row;
      return change;
    });
  }

  /** Notes a change, for the next `save`. */
  note(change: C): void {
    this.unwritten.set(nameOf(change), change);
  }

  clear(): void {
    this.unwritten.clear();
    this.rows.clear();
    this.cleared = true;
  }

  /** Makes what was noted part of the open transaction. */
  save(): void {
    this.store.beforeCommit(this.write);
  }

  private readonly write = (): void => {
    const { store, space, rows } = this;
    if (this.cleared) store.run("DELETE FROM records WHERE space = ?", space);
    for (const [name, change] of this.unwritten) {
      const old = rows.get(name);
      if (old !== undefined)
        store.run("DELETE FROM records WHERE space = ? AND row = ?", space, old);
      if (change.value === null) rows.delete(name);
      else {
        rows.set(name, ++this.lastRow);
        store.run(
          "INSERT INTO records VALUES (?, ?, ?)",
          space,
          this.lastRow,
          JSON.stringify(change),
        );
      }
    }
    this.unwritten.clear();
    this.cleared = false;
  };
}

function nameOf({ table, id }: Change): string {
  return `${table} ${id}`;
}
