import { attempt } from "../../packages/base/core/index.ts";
import { decodeBatch, decodeDelta, decodeSnapshot, type JournalStore } from "../journal/index.ts";
import type { Delta, SharedState } from "../state/index.ts";

const READ_WINDOW = 256;

/**
 * Adds to `state` the servers, revocations, keys and counters in whatever can still be read of `old`.
 * Each only ever grows, so gaps and order do not matter. Another relay may have written them, in
 * which case this one's directory has never heard of them.
 */
export async function salvage(old: JournalStore, state: SharedState): Promise<void> {
  const snapshot = await old.newestSnapshot().catch(() => null);
  attempt(() => {
    if (snapshot) for (const delta of decodeSnapshot(snapshot.bytes)) absorb(delta, state);
  });
  for (let first = 0; first < old.slots; first += READ_WINDOW) {
    const length = Math.min(READ_WINDOW, old.slots - first);
    const slots = await Promise.all(Array.from({ length }, (_, i) => old.read(first + i)));
    for (const slot of slots) {
      const batch = slot && attempt(() => decodeBatch(slot.bytes));
      if (batch) attempt(() => absorb(decodeDelta(batch.format, batch.payload), state));
    }
  }
}

function absorb({ counters, changes }: Delta, state: SharedState): void {
  state.claims.skipPast(counters.token);
  state.lastNumber = Math.max(state.lastNumber, counters.number);
  for (const { table, id, value } of changes) {
    if (table === "successor") state.apply({ table, id, value });
    if (table !== "server" || !value) continue;
    const { revokedAt } = state.server(id);
    // A home that took a forgotten name has the same time as the forgetting, and came after it.
    const isNewer = value.forgotten ? value.revokedAt > revokedAt : value.revokedAt >= revokedAt;
    if (isNewer) state.apply({ table, id, value });
  }
}
