import assert from "node:assert/strict";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { inLanes, latency, times } from "../measure/timing.ts";
import { startHome, startRelay } from "../ours/servers.ts";

/** A sender, whose relay has one other server with `size` reviewers. */
async function senderAmong(bench: Bench, size: number): Promise<Client> {
  const relay = await startRelay(bench);
  const [here, there] = await Promise.all(
    ["here", "there"].map((name) => startHome(bench, { relay, name })),
  );
  let count = 0;
  await inLanes(64, times(size), () =>
    there.client.as(`thr_${count++}`).call("join", { role: "reviewer" }),
  );
  await here.client.call("join", { description: "bench" });
  assert.equal((await here.client.call("peers", { role: "reviewer" })).length, size);
  return here.client;
}

function asking(bench: Bench, name: string, sender: Client, to: string) {
  return latency(name, async () => {
    const input = { to, ref: bench.inputs.key(), ask: bench.inputs.text() };
    const receipts = await sender.call("question", input);
    assert.match(receipts.map((receipt) => receipt.to).join(), /^thr_\d+@there$/);
  });
}

export default suite({
  start: async (bench) => ({
    small: await senderAmong(bench, 10),
    large: await senderAmong(bench, 1_000),
  }),
  rows: [
    {
      name: "a question to a role, against one to a thread by name",
      unit: "ms",
      atMost: 1.5,
      sides: ({ small }, bench) => ({
        ours: asking(bench, "to a role of 10", small, "role:reviewer"),
        baselines: [asking(bench, "by name", small, "thr_0@there")],
      }),
    },
    {
      name: "a question to a role, with 1,000 threads in it against 10",
      unit: "ms",
      atMost: 1.5,
      sides: ({ small, large }, bench) => ({
        ours: asking(bench, "with 1,000", large, "role:reviewer"),
        baselines: [asking(bench, "with 10", small, "role:reviewer")],
      }),
    },
  ],
});
