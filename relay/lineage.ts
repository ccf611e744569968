import type { Hello } from "../packages/protocol/link.ts";
import type { SharedState } from "./state.ts";
import type { Transaction } from "./transaction.ts";

// A store that was restored from an old copy looks sound from the inside. Only a server that has
// seen further can tell, so the store records which term wrote which batches, to compare.

const TERMS_KEPT = 128;

export function beginTerm(txn: Transaction, id: string, firstBatch: number): void {
  const { terms } = txn.state;
  const [oldest] = terms.keys();
  if (oldest !== undefined && terms.size >= TERMS_KEPT) {
    txn.write({ table: "term", id: oldest, value: null });
  }
  txn.write({ table: "term", id, value: { firstBatch } });
}

/** Whether a server has seen anything that came after this store's last batch was copied. */
export function isBehind({ terms }: SharedState, store: string, seen: Hello["seen"]): boolean {
  if (seen.past?.formerStores.includes(store)) return true;
  if (seen.store !== store || !seen.past) return false;
  // A batch from before the terms that are kept is far older than any copy that has them.
  const writer = [...terms].findLast(([, { firstBatch }]) => firstBatch <= seen.batch);
  return writer !== undefined && writer[0] !== seen.past.term;
}

/** Sealed in its own journal, a store is served by no relay, even one that opened it earlier. */
export function seal(txn: Transaction, server: string): void {
  const why = `${server} has seen what this store lacks, so it was restored from an old copy`;
  txn.write({ table: "seal", id: "", value: { why } });
}
