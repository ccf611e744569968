import type { Clock } from "../../packages/base/system/index.ts";
import type { Delta } from "../state/index.ts";
import { encodeSnapshot } from "./format.ts";
import type { Recovered } from "./recover.ts";
import { Ring } from "./ring.ts";
import { Snapshots } from "./snapshots.ts";

// Format 1 kept mail in the clear, and NATS leaves an overwritten value in its files. So whenever
// the store has such text that the state no longer needs, the state moves to new files and the old
// ones are deleted. A batch that closes the ring decides this, by the usual compare-and-swap. Nobody
// appends after it, and a relay that finds it finishes the move, so a crash loses nothing.

/** `whole` must be the state at `batch`, which closed the ring. */
export async function rewrite(
  old: Recovered,
  batch: number,
  whole: Delta,
  clock: Clock,
): Promise<Recovered> {
  const bytes = Buffer.concat([...encodeSnapshot(batch, whole)]);
  const unsealed = whole.changes.filter(
    (change) => change.table === "message" && !change.value?.envelope,
  ).length;
  const store = await old.store.rewrite({ batch, bytes }, unsealed);
  return {
    store,
    state: old.state,
    ring: new Ring(store, clock),
    snapshots: new Snapshots(store, clock, { batch, bytes }),
    lastBatch: batch,
    stateBatch: batch,
    isClosed: false,
  };
}

/** Finishes the move of a relay that stopped after it had closed the ring. */
export async function reopen(recovered: Recovered, clock: Clock): Promise<Recovered> {
  const { isClosed, lastBatch, state } = recovered;
  return isClosed ? rewrite(recovered, lastBatch, state.whole(state.replayedAt), clock) : recovered;
}
