import assert from "node:assert/strict";
import { MINUTE } from "../../../packages/base/core/duration.ts";
import type { InputOf } from "../../../packages/base/protocol/index.ts";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { inLanes, latency, times } from "../measure/timing.ts";
import { hangUp, openLink } from "../ours/link.ts";
import { startHome, startRelay } from "../ours/servers.ts";

const FILL_LANES = 256;
const OLD = { resource: "lock:old", holdings: 10 };

/** A relay with `size` entries, each from a real claim or release. The first few are those of `OLD`. */
async function fleetWithHistory(bench: Bench, size: number) {
  const relay = await startRelay(bench);
  const link = await openLink(relay, "filler");
  bench.defer(() => hangUp(link));
  const threads = Array.from({ length: 100 }, (_, n) => `thr_${n}`);
  for (const thread of ["old", ...threads]) {
    await link.request({ op: "join", thread, description: "bench", activity: null });
  }
  const hold = async (thread: string, key: string) => {
    const terms = { reason: "merge", ttlMs: MINUTE, maxWaitMs: null };
    const [claimed, released] = await Promise.all([
      link.request({ op: "claim", thread, key, spelled: key, ...terms }),
      link.request({ op: "release", thread, key, forceReason: null }),
    ]);
    assert.deepEqual([claimed.result, released.result], ["held", "released"]);
  };
  let count = 0;
  const fill = (entries: number) =>
    inLanes(FILL_LANES, times(entries / 2), () => {
      const number = ++count;
      return hold(threads[number % threads.length], `pr:acme/api#${number}`);
    });
  for (let n = 0; n < OLD.holdings; n++) await hold("old", OLD.resource);
  await fill(1_000);
  const early = new Date().toISOString();
  await fill(size - 1_000 - 2 * OLD.holdings);
  const { client } = await startHome(bench, { relay });
  return { client, size, early };
}

type Fleet = Awaited<ReturnType<typeof fleetWithHistory>>;

/** Each gives 20 entries at either size. */
const QUERIES: Record<string, (fleet: Fleet) => InputOf<"history">> = {
  "the newest": () => ({ n: 20 }),
  "of one resource, long ago": () => ({ resource: OLD.resource }),
  "of one thread, long ago": () => ({ thread: "old" }),
  "--until long ago": ({ early }) => ({ until: early, n: 20 }),
};

export default suite({
  async start(bench) {
    return {
      small: await fleetWithHistory(bench, 10_000),
      large: await fleetWithHistory(bench, bench.quick ? 100_000 : 1_000_000),
    };
  },
  rows: Object.entries(QUERIES).map(([name, queryOf]) => ({
    name: `history, ${name}, with 1,000,000 entries against 10,000`,
    unit: "ms",
    atMost: 1.5,
    sides({ small, large }: Record<"small" | "large", Fleet>) {
      const side = (fleet: Fleet) =>
        latency(`with ${fleet.size.toLocaleString("en-US")}`, async () => {
          const { entries } = await fleet.client.call("history", queryOf(fleet));
          assert.equal(entries.length, 20);
        });
      return { ours: side(large), baselines: [side(small)] };
    },
  })),
});
