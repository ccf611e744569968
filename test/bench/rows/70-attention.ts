import assert from "node:assert/strict";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { inLanes, latency, times } from "../measure/timing.ts";
import { startHome } from "../ours/servers.ts";

const FAILED = 10;

/** A home with ten items, beside `size` claims and `size` tasks that need nobody. */
async function homeOf(bench: Bench, size: number) {
  const { client } = await startHome(bench);
  const task = { project: "AG", title: "work", attempts: 1 };
  await client.call("task.project.add", { project: "AG" });
  await inLanes(1, times(FAILED), async () => {
    const { key } = await client.call("task.add", task);
    await client.call("task.take", { key });
    await client.call("task.fail", { key, reason: "broke" });
  });
  await inLanes(256, times(size), async () => {
    await client.call("claim", { resource: bench.inputs.key(), reason: "fill", ttl: "4h" });
    await client.call("task.add", task);
  });
  return latency(`with ${size.toLocaleString("en-US")}`, async () =>
    assert.equal((await client.call("attention")).total, FAILED),
  );
}

export default suite({
  start: async (bench) => ({
    small: await homeOf(bench, 1_000),
    large: await homeOf(bench, bench.quick ? 10_000 : 100_000),
  }),
  rows: [
    {
      name: "attention, with 100,000 healthy claims and tasks against 1,000",
      unit: "ms",
      atMost: 1.5,
      sides: ({ small, large }) => ({ ours: large, baselines: [small] }),
    },
  ],
});
