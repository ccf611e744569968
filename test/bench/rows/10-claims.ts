import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { claimLatency, cycles, handOffs, type Locker } from "../measure/locks.ts";
import { SERIAL_WARM_UPS } from "../measure/timing.ts";
import { floorFromClient, floorsAtRelay } from "../ours/floor.ts";
import { relayLocker } from "../ours/link.ts";
import { clientLocker } from "../ours/lockers.ts";
import { type RelaySetUp, startHome, startRelay } from "../ours/servers.ts";
import { startEtcd } from "../peers/etcd.ts";
import { startRedis } from "../peers/redis.ts";

function claimsSuite(where: string, setUp: RelaySetUp) {
  const start = async (bench: Bench) => {
    const relay = await startRelay(bench, setUp);
    const direct = await relayLocker(bench, relay);
    const floor = await floorsAtRelay(bench, setUp);
    return { relay, direct, floor, etcd: await startEtcd(bench, setUp) };
  };
  const versus = (measure: typeof cycles, bench: Bench, ours: Locker, peers: Locker[]) => ({
    ours: measure(bench, ours),
    baselines: peers.map((peer) => measure(bench, peer)),
  });
  type Rows = Parameters<typeof suite<Awaited<ReturnType<typeof start>>>>[0]["rows"];

  const throughput: Rows = [
    {
      name: `shared claim and release at the relay, ${where}`,
      unit: "cycles/s",
      atLeast: 3,
      sides: ({ direct, etcd, floor }, bench) => ({
        ...versus(cycles, bench, direct, etcd.lockers),
        beside: [floor.cycles],
      }),
    },
    {
      name: `hand-offs among 16 at the relay, ${where}`,
      unit: "hand-offs/s",
      atLeast: 2,
      warmUps: SERIAL_WARM_UPS,
      sides: ({ direct, etcd, floor }, bench) => ({
        ...versus(handOffs, bench, direct, etcd.queues),
        beside: [floor.handOffs],
      }),
    },
  ];
  const latency: Rows = [
    {
      name: `one shared claim at the relay, against the stock lock, ${where}`,
      unit: "ms",
      atMost: 0.5,
      warmUps: SERIAL_WARM_UPS,
      sides: ({ direct, etcd }, bench) => versus(claimLatency, bench, direct, [etcd.stock]),
    },
    {
      name: `one shared claim at the relay, against etcd's best, ${where}`,
      unit: "ms",
      atMost: 1,
      warmUps: SERIAL_WARM_UPS,
      async sides({ direct, etcd, floor }, bench) {
        // Our NATS runs on one thread, which quickens etcd's single calls too.
        const tuned = await startEtcd(bench, { ...setUp, oneThread: true });
        const peers = [...etcd.lockers, ...tuned.lockers.filter((one) => one !== tuned.stock)];
        return { ...versus(claimLatency, bench, direct, peers), beside: [floor.claim] };
      },
    },
  ];
  const throughLocalServer: Rows = [
    {
      name: `shared claim and release from the client, ${where}`,
      unit: "cycles/s",
      atLeast: 2,
      async sides({ relay, etcd }, bench) {
        const ours = await clientLocker(await startHome(bench, { ...setUp, relay }), true);
        const beside = [await floorFromClient(bench, setUp, true)];
        return { ...versus(cycles, bench, ours, etcd.lockers), beside };
      },
    },
  ];
  const local: Rows = [
    {
      name: `local claim and release, ${where}`,
      unit: "cycles/s",
      atLeast: 4,
      async sides({ etcd }, bench) {
        const ours = await clientLocker(await startHome(bench, setUp), false);
        const { locker } = await startRedis(bench, setUp);
        const beside = [cycles(bench, locker), await floorFromClient(bench, setUp, false)];
        return { ...versus(cycles, bench, ours, etcd.lockers), beside };
      },
    },
  ];
  const rows = [
    ...throughput,
    ...(setUp.slowSync ? [] : latency),
    ...throughLocalServer,
    ...(setUp.nodes === 1 ? local : []),
  ];
  return suite({ start, rows });
}

export default [
  claimsSuite("one node", { nodes: 1 }),
  claimsSuite("three nodes", { nodes: 3 }),
  claimsSuite("2 ms slower syncs", { nodes: 1, slowSync: true }),
];
