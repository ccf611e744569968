import { ignoresCase } from "../../packages/base/core/resources/overlap.ts";
import type { StreamName } from "../../packages/base/protocol/envelope.ts";
import type { Store } from "../store/store.ts";

export const BLOCK_ENTRIES = 1_024;

/** Block n has the entries after n × 1,024, up to the next multiple. */
export function blockOf(id: number): number {
  return Math.floor((id - 1) / BLOCK_ENTRIES);
}

/**
 * Which types and refs occur in each block of a stream, so that a search reads only the blocks that
 * may match. An index of rows would cost a random write for each entry; this costs one row a block.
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

  add(id: number, type: string, ref: string | null): void {
    this.types.add(type);
    if (ref !== null) this.refs.push(ref);
    if (id % BLOCK_ENTRIES !== 0) return;
    const [types, refs] = [[...this.types], this.refs].map((terms) => `\n${terms.join("\n")}\n`);
    this.store.run(`REPLACE INTO ${this.table} VALUES (?, ?, ?)`, blockOf(id), types, refs);
    this.types.clear();
    this.refs = [];
  }

  /** False only if no type in `block` starts with `type`, or no ref is `ref`. */
  mayHave(block: number, type: string | undefined, ref: string | undefined): boolean {
    // The refs are long, and are not read unless they are needed.
    const found = ref && ignoresCase(ref) ? "instr(lower(refs), lower(?))" : "instr(refs, ?)";
    const sql = `SELECT 1 FROM ${this.table}
      WHERE block = ? AND (NOT instr(types, ?) OR (? AND NOT ${found}))`;
    // SQLite folds only ASCII, so it cannot rule out a task's key in another alphabet.
    const hasRef = Number(ref !== undefined && !(ignoresCase(ref) && /[^ -~]/.test(ref)));
    return !this.store.get(sql, block, `\n${type ?? ""}`, hasRef, `\n${ref}\n`);
  }

  dropBefore(id: number): void {
    this.store.run(`DELETE FROM ${this.table} WHERE block < ?`, blockOf(id));
  }
}
