import { z } from "zod";
import { parseJson } from "../../packages/protocol/parse.ts";
import type { Store } from "./store.ts";

const CHANGES_PER_ROW = 256;

interface Change {
  table: string;
  id: string;
  value: unknown;
}

interface Row {
  id: number;
  changes: number;
  /** How many of them are the latest of a record that still exists. */
  current: number;
}

/**
 * Keeps a set of records that live in memory, as a log. A commit's changes share a row at its end,
 * and rows are dropped from its start. A row for each record would cost a statement each.
 */
export class RecordStore<C extends Change> {
  private readonly unwritten = new Map<string, C>();
  private readonly rowOf = new Map<string, Row>();
  /** Oldest first. */
  private readonly rows = new Set<Row>();
  private logged = 0;
  private cleared = false;

  constructor(
    private readonly store: Store,
    private readonly space: string,
  ) {}

  /** The records, in no particular order. Call it once, before anything is noted. */
  load(schema: z.ZodType<C>): C[] {
    const sql = "SELECT row, changes FROM records WHERE space = ? ORDER BY row";
    const list = z.array(schema);
    const latest = new Map<string, C>();
    for (const stored of this.store.all<{ row: number; changes: string }>(sql, this.space)) {
      const named = parseJson(list, stored.changes, "a stored record").map(withName);
      for (const [name, change] of named) {
        this.outdate(name);
        latest.set(name, change);
      }
      this.track(stored.row, named);
    }
    return [...latest.values()].filter(({ value }) => value !== null);
  }

  /** Notes a change, for the next `save`. */
  note(change: C): void {
    this.unwritten.set(nameOf(change), change);
  }

  clear(): void {
    this.unwritten.clear();
    this.rowOf.clear();
    this.rows.clear();
    this.logged = 0;
    this.cleared = true;
  }

  /** Makes what was noted part of the open transaction. */
  save(): void {
    this.store.beforeCommit(this.write);
  }

  private readonly write = (): void => {
    const { store, space } = this;
    if (this.cleared) store.run("DELETE FROM records WHERE space = ?", space);
    this.cleared = false;
    const kept: [string, Change][] = [];
    const removals: [Row, [string, Change]][] = [];
    for (const named of this.unwritten) {
      const former = this.outdate(named[0]);
      if (named[1].value !== null) kept.push(named);
      else if (former) removals.push([former, named]);
    }
    const due = [...kept, ...this.shorten(kept.length, 2 * this.unwritten.size)];
    this.unwritten.clear();
    // A removal needs no mention once the log has lost the record.
    for (const [former, named] of removals) if (this.rows.has(former)) due.push(named);
    for (let at = 0; at < due.length; at += CHANGES_PER_ROW) {
      const named = due.slice(at, at + CHANGES_PER_ROW);
      const json = JSON.stringify(named.map(([, change]) => change));
      this.track(store.run("INSERT INTO records VALUES (NULL, ?, ?)", space, json), named);
    }
  };

  /**
   * Drops the oldest rows while they are outdated, or while most of the log is. Returns the records
   * that they still had, and stops at about `most` of those, so that no commit is slow.
   */
  private shorten(coming: number, most: number): [string, Change][] {
    const { store } = this;
    const longest = 2 * (this.rowOf.size + coming) + CHANGES_PER_ROW;
    const moved: [string, Change][] = [];
    for (const row of this.rows) {
      if (row.current > 0) {
        if (this.logged <= longest || moved.length >= most) break;
        const sql = "SELECT changes FROM records WHERE row = ?";
        for (const { changes } of store.all<{ changes: string }>(sql, row.id)) {
          // `load` has checked it, or `write` wrote it.
          const stored: Change[] = JSON.parse(changes);
          moved.push(...stored.map(withName).filter(([name]) => this.rowOf.get(name) === row));
        }
      }
      store.run("DELETE FROM records WHERE row = ?", row.id);
      this.rows.delete(row);
      this.logged -= row.changes;
    }
    return moved;
  }

  /** Returns the row that had the record. */
  private outdate(name: string): Row | undefined {
    const row = this.rowOf.get(name);
    if (!row) return undefined;
    row.current--;
    this.rowOf.delete(name);
    return row;
  }

  private track(id: number, named: [string, Change][]): void {
    const row = { id, changes: named.length, current: 0 };
    this.rows.add(row);
    this.logged += row.changes;
    for (const [name, { value }] of named) {
      if (value === null) continue;
      this.rowOf.set(name, row);
      row.current++;
    }
  }
}

function nameOf({ table, id }: Change): string {
  return `${table} ${id}`;
}

function withName<C extends Change>(change: C): [string, C] {
  return [nameOf(change), change];
}
