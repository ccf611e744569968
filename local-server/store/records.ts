import { z } from "zod";
import { compiled } from "../../packages/base/protocol/compiled.ts";
import { parseJson } from "../../packages/base/protocol/parse.ts";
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

/** Where a record stands. */
interface Entry<C> {
  /** The row that has its latest written change, unless that was a removal. */
  row: Row | undefined;
  unwritten: C | undefined;
}

/**
 * Keeps a set of records that live in memory, as a log. A commit's changes share a row at its end,
 * and rows are dropped from its start. A row for each record would cost a statement each.
 */
export class RecordStore<C extends Change> {
  private readonly tables = new Map<string, Map<string, Entry<C>>>();
  private noted: Entry<C>[] = [];
  /** Oldest first. */
  private readonly rows = new Set<Row>();
  private logged = 0;
  private current = 0;
  private cleared = false;
  private stored: z.ZodType<C[]> = z.never();

  /** `pack` gives a change a shorter form for the disk, which the schema of `load` must read. */
  constructor(
    private readonly store: Store,
    private readonly space: string,
    private readonly pack: (change: C) => unknown = (change: C): C => change,
  ) {}

  /** The records, in no particular order. Call it once, before anything is noted. */
  load(schema: z.ZodType<C>): C[] {
    this.stored = z.array(schema);
    const sql = "SELECT row, changes FROM records WHERE space = ? ORDER BY row";
    const latest = new Map<Entry<C>, C>();
    for (const stored of this.store.all<{ row: number; changes: string }>(sql, this.space)) {
      const changes = this.read(stored.changes);
      const row = this.append(stored.row, changes.length);
      for (const change of changes) {
        const entry = this.entryOf(change);
        if (change.value === null) latest.delete(entry);
        else latest.set(entry, change);
        this.place(entry, change, row);
      }
    }
    return [...latest.values()];
  }

  /** Notes a change, for the next `save`. */
  note(change: C): void {
    const entry = this.entryOf(change);
    if (!entry.unwritten) this.noted.push(entry);
    entry.unwritten = change;
  }

  clear(): void {
    this.tables.clear();
    this.noted = [];
    this.rows.clear();
    this.logged = 0;
    this.current = 0;
    this.cleared = true;
  }

  /** Makes what was noted part of the open transaction. */
  save(): void {
    this.store.beforeCommit(this.write);
  }

  private readonly write = (): void => {
    const { store, space, noted } = this;
    if (this.cleared) store.run("DELETE FROM records WHERE space = ?", space);
    this.cleared = false;
    this.noted = [];
    const due: [Entry<C>, C][] = [];
    const removals: [Row, Entry<C>, C][] = [];
    for (const entry of noted) {
      const { row, unwritten: change } = entry;
      if (!change) continue;
      entry.unwritten = undefined;
      if (change.value !== null) due.push([entry, change]);
      else if (row) removals.push([row, entry, change]);
      this.place(entry, change, undefined);
    }
    for (const moved of this.shorten(due.length, 2 * noted.length)) due.push(moved);
    // A removal needs no mention once the log has lost the record.
    for (const [row, entry, change] of removals) if (this.rows.has(row)) due.push([entry, change]);
    for (let at = 0; at < due.length; at += CHANGES_PER_ROW) {
      const part = due.slice(at, at + CHANGES_PER_ROW);
      const json = JSON.stringify(part.map(([, change]) => this.pack(change)));
      const id = store.run("INSERT INTO records VALUES (NULL, ?, ?)", space, json);
      const row = this.append(id, part.length);
      for (const [entry, change] of part) this.place(entry, change, row);
    }
  };

  /**
   * Drops the oldest rows while they are outdated, or while most of the log is. Returns the records
   * that they still had, and stops at about `most` of those, so that no commit is slow.
   */
  private shorten(coming: number, most: number): [Entry<C>, C][] {
    const { store } = this;
    const longest = 2 * (this.current + coming) + CHANGES_PER_ROW;
    const moved: [Entry<C>, C][] = [];
    for (const row of this.rows) {
      if (row.current > 0) {
        if (this.logged <= longest || moved.length >= most) break;
        const sql = "SELECT changes FROM records WHERE row = ?";
        for (const { changes } of store.all<{ changes: string }>(sql, row.id)) {
          for (const change of this.read(changes)) {
            const entry = this.tables.get(change.table)?.get(change.id);
            if (entry?.row === row) moved.push([entry, change]);
          }
        }
      }
      store.run("DELETE FROM records WHERE row = ?", row.id);
      this.rows.delete(row);
      this.logged -= row.changes;
    }
    return moved;
  }

  private read(changes: string): C[] {
    return parseJson(compiled(this.stored), changes, "a stored record");
  }

  private append(id: number, changes: number): Row {
    const row = { id, changes, current: 0 };
    this.rows.add(row);
    this.logged += changes;
    return row;
  }

  private entryOf({ table, id }: Change): Entry<C> {
    const entries = this.tables.get(table) ?? new Map<string, Entry<C>>();
    if (entries.size === 0) this.tables.set(table, entries);
    let entry = entries.get(id);
    if (!entry) {
      entry = { row: undefined, unwritten: undefined };
      entries.set(id, entry);
    }
    return entry;
  }

  /** Outdates what the log had of a record, and counts `change` as being in `row`. */
  private place(entry: Entry<C>, { table, id, value }: C, row: Row | undefined): void {
    if (entry.row) {
      entry.row.current--;
      this.current--;
    }
    entry.row = value === null ? undefined : row;
    if (value === null) this.tables.get(table)?.delete(id);
    else if (row) {
      row.current++;
      this.current++;
    }
  }
}
