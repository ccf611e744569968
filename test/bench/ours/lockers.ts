import assert from "node:assert/strict";
import type { Locker } from "../measure/locks.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import type { Home } from "./servers.ts";

/** The typed client, through a local server. Each lane is a thread. */
export async function clientLocker({ client }: Home, shared: boolean): Promise<Locker> {
  const lanes = Array.from({ length: IN_FLIGHT }, (_, lane) => client.as(`lane${lane}`));
  if (shared) await Promise.all(lanes.map((lane) => lane.call("join", { description: "bench" })));
  return {
    name: shared ? "bus client, local server and relay" : "bus client and local server",
    async claim(resource, lane) {
      assert.equal(
        (await lanes[lane].call("claim", { resource, reason: "merge", shared })).result,
        "held",
      );
      return async () =>
        assert.equal((await lanes[lane].call("release", { resource, shared })).result, "released");
    },
  };
}

/** `hold`, which waits in turn for a shared claim. */
export function holdLocker({ client }: Home): Locker {
  const lanes = Array.from({ length: IN_FLIGHT }, (_, lane) => client.as(`lane${lane}`));
  return {
    name: "bus client's hold, local server and relay",
    async claim(resource, lane) {
      const held = await lanes[lane].hold(resource, { reason: "merge", shared: true, wait: true });
      return () => held.release();
    },
  };
}

/** The lanes are dealt out among the lockers. */
export function spread(lockers: Locker[]): Locker {
  return {
    name: `bus client, ${lockers.length} local servers and relay`,
    claim: (resource, lane) => lockers[lane % lockers.length].claim(resource, lane),
  };
}
