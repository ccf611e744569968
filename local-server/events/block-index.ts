import { ignoresCase } from "../../packages/base/core/resources/index.ts";
import type { StreamName } from "../../packages/base/protocol/index.ts";
import type { Store } from "../store/index.ts";
import type { EntryRow } from "./entry.ts";

const BLOCK_ENTRIES = 1_024;

/** Block n has the entries after n × 1,024, up to the next multiple. */
function blockOf(id: number): number {
  return Math.floor((id - 1) / BLOCK_ENTRIES);
}

/** The first and last ids of the block that has `id`. */
export function blockAround(id: number): [first: number, last: number] {
  return [blockOf(id) * BLOCK_ENTRIES + 1, (blockOf(id) + 1) * BLOCK_ENTRIES];
}

/**
 * Which types and refs occur in each full block of a stream, so that a search reads only the blocks
 * that may match. It costs one row a block. SQLite's own indexes would write a page for nearly every
 * entry, which slows every claim and task.
 */
export class BlockIndex {
  private readonly types = new Set<string>();
  /** With repeats, which cost less to store than to find. */
  private refs: string[] = [];
  private readonly table: string;

  constructor(
    private readonly store: Store,
    stream: StreamName,
  ) {
    this.table = `${stream}_blocks`;
  }

  add({ id, type, ref }: EntryRow): void {
    this.types.add(type);
    if (ref !== null) this.refs.push(ref);
    if (id % BLOCK_ENTRIES !== 0) return;
    const [types, refs] = [[...this.types], this.refs].map((words) => `\n${words.join("\n")}\n`);
    this.store.run(`REPLACE INTO ${this.table} VALUES (?, ?, ?)`, blockOf(id), types, refs);
    this.types.clear();
    this.refs = [];
  }

  /** False only if no type in the block around `id` starts with `type`, or no ref is `ref`. */
  mayHave(id: number, type: string | undefined, ref: string | undefined): boolean {
    const found = ref && ignoresCase(ref) ? "instr(lower(refs), lower(?))" : "instr(refs, ?)";
    // The refs are long, and are not read unless they are needed.
    const sql = `SELECT 1 FROM ${this.table}
      WHERE block = ? AND (NOT instr(types, ?) OR (? AND NOT ${found}))`;
    // SQLite folds only ASCII, so it cannot rule out a task's key in another alphabet.
    const hasRef = Number(ref !== undefined && !(ignoresCase(ref) && /[^ -~]/.test(ref)));
    return !this.store.get(sql, blockOf(id), `\n${type ?? ""}`, hasRef, `\n${ref}\n`);
  }

  dropBefore(id: number): void {
    this.store.run(`DELETE FROM ${this.table} WHERE block < ?`, blockOf(id));
  }
}
