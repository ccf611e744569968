import { BusError } from "../../base/core/index.ts";
import type { Snapshot } from "../../base/protocol/index.ts";
import type { Client } from "../client/index.ts";

/** Short, because no event says that a server has gone offline. */
const WAIT = "2s";
/** The page waits longer than this, so it can tell a silent server from a silent dashboard. */
const PATIENCE_MS = 4_000;

/** The server's totals, once it has an event past `after`, or has had none for a while. */
export async function pulse(client: Client, after: number | undefined): Promise<Snapshot> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  try {
    if (after !== undefined) await client.call("events", { after, n: 1, wait: WAIT }, { signal });
    return { ...(await client.call("snapshot", { n: 1 }, { signal })), peers: [], latest: [] };
  } catch (error) {
    if (!signal.aborted) throw error;
    throw new BusError("unavailable", "the local server does not answer");
  }
}
