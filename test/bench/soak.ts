// `npm run soak [-- MINUTES]`: steady traffic of every kind, and each server's memory as it goes.
import { setTimeout as sleep } from "node:timers/promises";
import { Bench } from "./frame/bench.ts";
import { median } from "./measure/statistics.ts";
import { forMs, inLanes } from "./measure/timing.ts";
import { residentMiB } from "./measure/usage.ts";
import { startHome, startRelay } from "./ours/servers.ts";

const LANES = 8;
const SAMPLES = 60;
const ALLOWED_GROWTH = 1.15;
const ms = Number(process.argv[2] ?? 10) * 60_000;
const bench = new Bench(Date.now(), false);

try {
  const relay = await startRelay(bench);
  const [here, there] = await Promise.all(
    ["here", "there"].map((name) => startHome(bench, { relay, name })),
  );
  const pairs = Array.from({ length: LANES }, (_, lane) => [
    here.client.as(`t${lane}`),
    there.client.as(`t${lane}`),
  ]);
  await Promise.all(pairs.flat().map((client) => client.call("join", { description: "soak" })));
  const traffic = inLanes(LANES, forMs(ms), async (lane) => {
    const [a, b] = pairs[lane];
    const resource = bench.inputs.key();
    const terms = { resource, reason: "soak", shared: true, wait: true };
    await a.call("claim", terms);
    await b.call("claim", terms);
    await a.call("claim", { resource: `lock:${resource}`, reason: "soak" });
    const [{ seq }] = await a.call("question", {
      to: `t${lane}@there`,
      ref: resource,
      ask: bench.inputs.text(),
    });
    while (!(await b.call("recv", { wait: "10s" })).some((message) => message.seq === seq));
    await b.call("ack", { ack_of: seq, answer: "yes" });
    await a.call("release", { resource: `lock:${resource}` });
    for (const client of [a, b]) await client.call("release", { resource, shared: true });
    await a.call("recv");
    await sleep(10);
  });
  traffic.catch(() => undefined);

  const processes = {
    relay: relay.pid(),
    "local server": here.pid(),
    "the other local server": there.pid(),
  };
  const samples: number[][] = [];
  while (samples.length < SAMPLES) {
    await sleep(ms / SAMPLES);
    samples.push(Object.values(processes).map(residentMiB));
  }
  console.log(
    `${await traffic} rounds in ${ms / 60_000} minutes. Median MiB in each fifth of the run:`,
  );
  for (const [index, name] of Object.keys(processes).entries()) {
    const fifths = [0, 1, 2, 3, 4].map((n) =>
      median(samples.slice(12 * n, 12 * n + 12).map((sample) => sample[index])),
    );
    // The first fifth is warm-up.
    const flat = fifths[4] <= ALLOWED_GROWTH * fifths[1];
    console.log(`  ${name}: ${fifths.map(Math.round).join(", ")}: ${flat ? "flat" : "GROWING"}`);
    if (!flat) process.exitCode = 1;
  }
} finally {
  await bench.stop();
}
