import { setTimeout as sleep } from "node:timers/promises";
import { type Side, suite } from "../frame/suite.ts";
import { budget } from "../measure/timing.ts";
import { cpuNanoseconds, memoryOf } from "../measure/usage.ts";
import { startHome, startRelay } from "../ours/servers.ts";

/** V8 gives back its start-up garbage only after a while. */
const SETTLE_MS = 45_000;

function cpuOf(name: string, pid: number): Side {
  return {
    name,
    async measure(ms) {
      const before = cpuNanoseconds(pid);
      // Long enough to hold a ping.
      await sleep(4 * ms);
      return { value: (100 * (cpuNanoseconds(pid) - before)) / (4 * ms * 1e6) };
    },
  };
}

export default suite({
  async start(bench) {
    const homes = {
      alone: await startHome(bench),
      connected: await startHome(bench, { relay: await startRelay(bench) }),
    };
    for (const { client } of Object.values(homes)) {
      await client.call("claim", { resource: "branch:main", reason: "deploy" });
    }
    const bare =
      bench.spawn([process.execPath, "-e", "setInterval(() => {}, 1e6)"], { env: {} }).child.pid ??
      0;
    await sleep(bench.quick ? 1_000 : SETTLE_MS);
    return { ...homes, bare };
  },
  rows: [
    ...(["alone", "connected"] as const).map((which) => ({
      name: `memory of an idle local server, ${which}`,
      unit: "MiB",
      atMost: 2,
      sides: (started: Record<typeof which, { pid(): number }> & { bare: number }) => ({
        ours: memoryOf("bus", started[which].pid()),
        baselines: [memoryOf("bare Node", started.bare)],
      }),
    })),
    {
      name: "CPU of an idle local server, connected",
      unit: "% of a core",
      atMost: 1,
      sides: ({ connected }) => ({ ours: cpuOf("bus", connected.pid()), baselines: [budget(0.1)] }),
    },
  ],
});
