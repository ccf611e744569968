import { evict, waiterChange } from "../../packages/base/core/claims/index.ts";
import { isJob, serverOf } from "../../packages/base/core/index.ts";
import type { Hello } from "../../packages/base/protocol/index.ts";
import { beginGracePeriod } from "./membership.ts";
import type { SharedState } from "./state.ts";
import type { Transaction } from "./transaction.ts";

// A store that was restored from an old copy looks sound from the inside. Only a server that has
// seen further can tell, so the store records which term wrote which batches, to compare.

const TERMS_KEPT = 128;

export function beginTerm(txn: Transaction, id: string, firstBatch: number): void {
  const terms = txn.state.table("term");
  const [oldest] = terms.keys();
  if (oldest !== undefined && terms.size >= TERMS_KEPT) {
    txn.write({ table: "term", id: oldest, value: null });
  }
  txn.write({ table: "term", id, value: { firstBatch } });
}

/** Whether a server has seen anything that came after this store's last batch was copied. */
export function isBehind(state: SharedState, store: string, seen: Hello["seen"]): boolean {
  if (seen.past?.formerStores.includes(store)) return true;
  if (seen.store !== store || !seen.past) return false;
  // A batch from before the oldest term that is kept cannot be missing from this store.
  const writer = [...state.table("term")].findLast(
    ([, { firstBatch }]) => firstBatch <= seen.batch,
  );
  return writer !== undefined && writer[0] !== seen.past.term;
}

/**
 * Makes an old copy a store with a new id, which every server must reconcile with before anything
 * is granted. A machine's claims go on if it has them stored. A wait could be granted
 * what a server that is cut off still holds, so waits end, and reconciling tells their threads.
 */
export function startOver(txn: Transaction, id: string, known: string[]): void {
  const { claims, peers, keys } = txn.state;
  txn.write({ table: "store", id: "", value: { id } });
  const waiters = [...claims.waiters.values()];
  for (const { ticket } of waiters) txn.write(waiterChange(ticket, null));
  txn.record(waiters.map((waiter) => ({ type: "dequeued", waiter, cause: "vanished" })));
  // A job that has finished since the copy was made would never come back to withdraw its claim.
  const ofJobs = [...claims.holdingsByOwner.keys()].filter((owner) => isJob(serverOf(owner)));
  txn.decide((step) => evict(step, ofJobs, "left"));
  // A message is then numbered only once both its servers have raised the counter.
  for (const address of [...peers.keys()]) txn.write({ table: "peer", id: address, value: null });
  // A key may have changed since, and the old one would be announced as new.
  for (const server of [...keys.keys()]) txn.write({ table: "key", id: server, value: null });
  beginGracePeriod(txn, [...new Set([...known, ...txn.state.takenNames()])].sort());
}
