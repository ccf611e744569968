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
