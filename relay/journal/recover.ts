import { type Clock, pause } from "../../packages/base/system/index.ts";
import { SharedState } from "../state/index.ts";
import { decodeDelta, decodeSnapshot } from "./format.ts";
import { Ring } from "./ring.ts";
import { Snapshots } from "./snapshots.ts";
import { type JournalStore, UnreadableStore } from "./store.ts";

const READ_WINDOW = 64;
/** A gap stops the relay once it has been seen this many times in a row. */
const RELOADS = 24;
const RELOAD_PAUSE_MS = 250;

export interface Recovered {
  store: JournalStore;
  state: SharedState;
  ring: Ring;
  snapshots: Snapshots;
  /** The last batch in the ring. */
  lastBatch: number;
  /** The last batch that `state` includes. Later ones are parts of a delta left unfinished. */
  stateBatch: number;
  /** The last batch closed the ring, so nothing may be appended to it. */
  isClosed: boolean;
}

/**
 * Replays the newest snapshot, and then the ring. The result may be out of date: only winning the
 * next slot proves that it is not.
 */
export async function recover(store: JournalStore, clock: Clock): Promise<Recovered> {
  // A writer that is still active, or a replica that is behind, shows gaps that come and go.
  for (let last = 0, times = 0; ; ) {
    const loaded = await load(store, clock);
    if ("state" in loaded) return loaded;
    times = loaded.missing === last ? times + 1 : 1;
    last = loaded.missing;
    if (times === RELOADS) {
      throw new UnreadableStore(
        `batch ${loaded.missing} is missing from the journal of store ${store.id}, and no snapshot ` +
          "covers it. Going on could give one claim to two threads. Start a new store with: bus relay restore",
      );
    }
    await pause(clock, RELOAD_PAUSE_MS);
  }
}

async function load(store: JournalStore, clock: Clock): Promise<Recovered | { missing: number }> {
  const state = new SharedState();
  const ring = new Ring(store, clock);
  const snapshot = await store.newestSnapshot();
  if (snapshot) for (const delta of decodeSnapshot(snapshot.bytes)) state.replay(delta);
  const snapshots = new Snapshots(store, clock, snapshot);
  const savedBatch = snapshot?.batch ?? 0;
  if (savedBatch < store.base) return { missing: store.base };
  const batches = { lastBatch: savedBatch, stateBatch: savedBatch };
  const loaded = { store, state, ring, snapshots, ...batches, isClosed: false };

  let parts: Buffer[] = [];
  for (;;) {
    const first = loaded.lastBatch + 1;
    const length = Math.min(READ_WINDOW, store.slots);
    const window = await Promise.all(Array.from({ length }, (_, i) => ring.read(first + i)));
    for (const [i, batch] of window.entries()) {
      const n = first + i;
      if (batch?.batch !== n) {
        return window.some((later) => later && later.batch > n) ? { missing: n } : loaded;
      }
      loaded.lastBatch = n;
      snapshots.tailBytes += batch.payload.length;
      // A first part discards any delta before it whose writer died before the last part.
      if (batch.part === 0) parts = [];
      if (parts.push(batch.payload) < batch.parts) continue;
      state.replay(decodeDelta(batch.format, Buffer.concat(parts)));
      loaded.stateBatch = n;
      if (batch.closes) return { ...loaded, isClosed: true };
    }
  }
}
