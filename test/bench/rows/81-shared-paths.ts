import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { inLanes, latency, times } from "../measure/timing.ts";
import { startHome, startRelay } from "../ours/servers.ts";

const FILL_LANES = 256;
const FOLDERS = 97;

/** Another thread holds `size` files of a repository. This times one more beside them, in a clone. */
async function amongSharedPaths(bench: Bench, size: number) {
  const { client } = await startHome(bench, { relay: await startRelay(bench) });
  const filler = client.as("filler");
  for (const one of [client, filler]) await one.call("join", { description: "bench" });
  const root = bench.directory();
  mkdirSync(join(root, ".git"));
  writeFileSync(join(root, ".git/config"), "[bus]\nrepository = acme/api\n");
  let count = 0;
  const newPathIn = (place: string) => `path:${place}/src/${++count % FOLDERS}/${count}.ts`;
  await inLanes(FILL_LANES, times(size), () =>
    filler.call("claim", { resource: newPathIn("acme/api:"), reason: "fill", ttl: "4h" }),
  );
  return latency(`among ${size.toLocaleString("en-US")}`, async () => {
    const target = { resource: newPathIn(root), shared: true };
    assert.equal((await client.call("claim", { ...target, reason: "edit" })).result, "held");
    await client.call("release", target);
  });
}

export default suite({
  start: async (bench) => ({
    small: await amongSharedPaths(bench, 1_000),
    large: await amongSharedPaths(bench, bench.quick ? 10_000 : 100_000),
  }),
  rows: [
    {
      name: "claim and release of a shared path, among 100,000 others against 1,000",
      unit: "ms",
      atMost: 1.5,
      sides: ({ large, small }) => ({ ours: large, baselines: [small] }),
    },
  ],
});
