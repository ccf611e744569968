import type { z } from "zod";
import { parseJson } from "../../packages/protocol/parse.ts";
import type { Store } from "./store.ts";

interface Change {
  table: string;
  id: string;
  value: unknown;
}

/** Keeps a set of records that live in memory. Only a record's last change in a commit is written. */
export class RecordStore<C extends Change> {
  private readonly unwritten = new Map<string, C>();
  private cleared = false;
  private readonly store: Store;
  private readonly space: string;

  constructor(store: Store, space: string) {
    this.store = store;
    this.space = space;
  }

  load(schema: z.ZodType<C>): C[] {
    return this.store
      .all<{ change: string }>("SELECT change FROM records WHERE space = ?", this.space)
      .map(({ change }) => parseJson(schema, change, "a stored record"));
  }

  /** Notes a change, for the next `save`. */
  note(change: C): void {
    this.unwritten.set(`${change.table} ${change.id}`, change);
  }

  clear(): void {
    this.unwritten.clear();
    this.cleared = true;
  }

  /** Makes what was noted part of the open transaction. */
  save(): void {
    this.store.beforeCommit(this.write);
  }

  private readonly write = (): void => {
    const { store, space } = this;
    if (this.cleared) store.run("DELETE FROM records WHERE space = ?", space);
    for (const [id, change] of this.unwritten) {
      if (change.value === null)
        store.run("DELETE FROM records WHERE space = ? AND id = ?", space, id);
      else store.run("REPLACE INTO records VALUES (?, ?, ?)", space, id, JSON.stringify(change));
    }
    this.unwritten.clear();
    this.cleared = false;
  };
}
