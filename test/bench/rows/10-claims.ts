import type { Bench } from "../frame/bench.ts";
import { type Sides, suite } from "../frame/suite.ts";
import { cycles, handOffs } from "../measure/locks.ts";
import { WARM_UPS } from "../measure/timing.ts";
import { floors } from "../ours/floor.ts";
import { clientLocker, holdLocker, spread } from "../ours/lockers.ts";
import { type RelaySetUp, startHome, startRelay } from "../ours/servers.ts";
import { startEtcd } from "../peers/etcd.ts";
import { startRedis } from "../peers/redis.ts";

// The typed client against etcd's own, on each kind of machine.

async function start(bench: Bench, setUp: RelaySetUp) {
  const relay = await startRelay(bench, setUp);
  const home = await startHome(bench, { ...setUp, relay });
  const locker = await clientLocker(home, true);
  const floor = await floors(bench, setUp, true);
  return { setUp, relay, home, locker, floor, etcd: await startEtcd(bench, setUp) };
}

interface Work {
  name: string;
  unit: string;
  sides(started: Awaited<ReturnType<typeof start>>, bench: Bench): Sides | Promise<Sides>;
}

const WORK = {
  many: {
    name: "shared claim and release, 64 in flight",
    unit: "cycles/s",
    sides: ({ locker, etcd, floor }, bench) => ({
      ours: cycles(bench, locker),
      baselines: [etcd.cycles],
      beside: [floor.cycles],
    }),
  },
  twoServers: {
    name: "shared claim and release, 64 in flight over two servers",
    unit: "cycles/s",
    async sides({ setUp, relay, locker, etcd, floor }, bench) {
      const second = await startHome(bench, { ...setUp, relay, name: "second" });
      const both = spread([locker, await clientLocker(second, true)]);
      const beside = [await floor.overTwoServers()];
      return { ours: cycles(bench, both), baselines: [etcd.cycles], beside };
    },
  },
  one: {
    name: "shared claim and release, one caller",
    unit: "cycles/s",
    async sides({ setUp, locker, etcd, floor }, bench) {
      // Our NATS runs on one thread, which quickens etcd's single calls too.
      const tuned = await startEtcd(bench, { ...setUp, oneThread: true });
      return {
        ours: cycles(bench, locker, 1),
        baselines: [etcd.oneCaller, tuned.oneCaller],
        beside: [floor.oneCaller],
      };
    },
  },
  mutex: {
    name: "hand-offs among 16, against etcd's mutex",
    unit: "hand-offs/s",
    sides: ({ home, etcd, floor }, bench) => ({
      ours: handOffs(bench, holdLocker(home)),
      baselines: [etcd.mutexHandOffs],
      beside: [floor.handOffs],
    }),
  },
  queue: {
    name: "hand-offs among 16, against a queue on a standing watch",
    unit: "hand-offs/s",
    sides: ({ home, etcd, floor }, bench) => ({
      ours: handOffs(bench, holdLocker(home)),
      baselines: [etcd.queueHandOffs],
      beside: [floor.handOffs],
    }),
  },
  local: {
    name: "local claim and release, 64 in flight",
    unit: "cycles/s",
    async sides({ setUp, etcd }, bench) {
      const ours = cycles(bench, await clientLocker(await startHome(bench, setUp), false));
      const redis = cycles(bench, (await startRedis(bench, setUp)).locker);
      const floor = await floors(bench, setUp, false);
      return { ours, baselines: [etcd.cycles], beside: [redis, floor.cycles] };
    },
  },
} satisfies Record<string, Work>;

/** Rows run in the order of their targets. */
function claims(where: string, setUp: RelaySetUp, targets: { [W in keyof typeof WORK]?: number }) {
  return suite({
    start: (bench) => start(bench, setUp),
    rows: Object.entries(targets).map(([key, atLeast]) => {
      const work: Work = WORK[key as keyof typeof WORK];
      return { ...work, name: `${work.name}, ${where}`, atLeast, warmUps: WARM_UPS };
    }),
  });
}

// A second server stays connected, and gets a copy of every claim, so its row comes last.
export default [
  claims("one node", {}, { many: 3, one: 0.7, mutex: 5, queue: 2, local: 4, twoServers: 2.5 }),
  claims("three nodes", { nodes: 3 }, { many: 2, mutex: 2 }),
  claims(
    "2 ms slower syncs",
    { slowSync: true },
    { many: 1.5, one: 0.9, mutex: 2, queue: 2, local: 4 },
  ),
  claims("30 ms away", { roundTripMs: 30 }, { many: 0.95, one: 0.95, mutex: 2 }),
];
