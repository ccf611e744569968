import assert from "node:assert/strict";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import type { Bench } from "../frame/bench.ts";
import { type Side, suite } from "../frame/suite.ts";
import { dashboardRows } from "../measure/dashboard.ts";
import { claimLatency, type Locker } from "../measure/locks.ts";
import { budget, forMs, IN_FLIGHT, inLanes, latency, times } from "../measure/timing.ts";
import { cpuNanoseconds, memoryOf } from "../measure/usage.ts";
import { hangUp, openLink } from "../ours/link.ts";
import { clientLocker } from "../ours/lockers.ts";
import { type Home, type Relay, startHome, startRelay } from "../ours/servers.ts";

const FILL_LANES = 256;
const figure = (n: number) => n.toLocaleString("en-US");

/** One sample is one run of `work`, in ms. `before` is not timed. */
function duration(
  name: string,
  before: () => Promise<unknown>,
  work: () => Promise<unknown>,
): Side {
  return {
    name,
    async measure() {
      await before();
      const start = performance.now();
      await work();
      return { value: performance.now() - start };
    },
  };
}

async function eventually<T>(attempt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }
}

type Verb = (client: Client, bench: Bench) => Promise<unknown>;

/** A row for each verb: its p50 on the large home against the small one, for an answer of one size. */
function growthRows(what: string, verbs: Record<string, Verb>) {
  return Object.entries(verbs).map(([name, verb]) => ({
    name: `${name}, with ${what}`,
    unit: "ms",
    atMost: 1.5,
    sides({ large, small }: Record<"large" | "small", Home & { size: number }>, bench: Bench) {
      const side = ({ client, size }: typeof large) =>
        latency(`with ${figure(size)}`, () => verb(client, bench));
      return { ours: side(large), baselines: [side(small)] };
    },
  }));
}

async function homeWithClaims(
  bench: Bench,
  size: number,
): Promise<Home & { size: number; relay: Relay }> {
  const relay = await startRelay(bench);
  const home = await startHome(bench, { relay });
  const filler = home.client.as("filler");
  for (const client of [home.client, filler]) await client.call("join", { description: "bench" });
  const { inputs } = bench;
  const root = bench.directory();
  let count = 0;
  await inLanes(FILL_LANES, times(size), async () => {
    const local = ++count % 10 === 0 ? `path:${root}/${count % 997}/${count}.ts` : inputs.key();
    await filler.call("claim", { resource: local, reason: "fill", ttl: "4h" });
    await filler.call("claim", { resource: inputs.key(), reason: "fill", ttl: "4h", shared: true });
  });
  await home.client.call("claim", { resource: "branch:main", reason: "deploy", ttl: "4h" });
  return { ...home, size, relay };
}

const cycle =
  (resourceOf: (bench: Bench) => string, shared: boolean): Verb =>
  async (client, bench) => {
    const resource = resourceOf(bench);
    assert.equal(
      (await client.call("claim", { resource, reason: "merge", shared })).result,
      "held",
    );
    await client.call("release", { resource, shared });
  };

const liveClaims = suite({
  async start(bench) {
    return {
      small: await homeWithClaims(bench, 1_000),
      large: await homeWithClaims(bench, bench.quick ? 10_000 : 100_000),
    };
  },
  rows: [
    ...growthRows("100,000 live claims against 1,000", {
      "claims --mine": async (client) =>
        assert.equal((await client.call("claims", { mine: true })).length, 1),
      "claim and release": cycle(({ inputs }) => inputs.key(), false),
      "claim and release of a glob": cycle(
        ({ inputs }) => `path:/${inputs.word(6)}/**/*.ts`,
        false,
      ),
      "claim and release --shared": cycle(({ inputs }) => inputs.key(), true),
      status: (client) => client.call("status"),
      metrics: (client) => client.call("metrics"),
    }),
    ...dashboardRows("100,000 live claims against 1,000"),
    {
      name: "memory of the relay, with 100,000 live claims against 1,000",
      unit: "MiB",
      atMost: 4,
      sides: ({ large, small }) => ({
        ours: memoryOf(`with ${figure(large.size)}`, large.relay.pid()),
        baselines: [memoryOf(`with ${figure(small.size)}`, small.relay.pid())],
      }),
    },
    {
      name: "restart of a local server, with 100,000 live claims in each scope",
      unit: "ms",
      atMost: 1,
      sides: ({ large }) => ({
        ours: duration("from start to a local claim", large.kill, async () => {
          await large.start();
          await large.client.call("heartbeat", { resource: "branch:main" });
        }),
        baselines: [budget(2_000)],
      }),
    },
    {
      name: "restart of the relay, with 100,000 live claims",
      unit: "ms",
      atMost: 1,
      sides: ({ large }) => ({
        ours: duration("from start to serving", large.relay.kill, large.relay.start),
        baselines: [budget(2_000)],
      }),
    },
  ],
});

async function homeWithMessages(bench: Bench, size: number): Promise<Home & { size: number }> {
  const home = await startHome(bench);
  const { client } = home;
  const { inputs } = bench;
  const to = Array.from({ length: 100 }, (_, i) => `thr_${i}`);
  for (const thread of [...to, "asked", "sink"]) await client.call("thread.add", { thread });
  for (let i = 0; i < 20; i++) {
    await client.call("question", { to: "asked", ref: "task:OLD-1", ask: inputs.text() });
  }
  await inLanes(8, times(size / to.length), () =>
    client.as("filler").call("done", { to, ref: inputs.key(), evidence: inputs.text() }),
  );
  return { ...home, size };
}

const twenty = (rows: Promise<unknown[]>) => rows.then(({ length }) => assert.equal(length, 20));

const storedMessages = suite({
  async start(bench) {
    return {
      small: await homeWithMessages(bench, 10_000),
      large: await homeWithMessages(bench, bench.quick ? 50_000 : 1_000_000),
    };
  },
  rows: [
    ...growthRows("1,000,000 messages against 10,000", {
      "log --ref": (client) => twenty(client.call("log", { ref: "task:OLD-1" })),
      unanswered: (client) => twenty(client.call("unanswered", { minutes: 0 })),
      status: (client) => client.call("status"),
      async "question, recv and ack"(client, { inputs }) {
        const [{ seq }] = await client.call("question", {
          to: "sink",
          ref: inputs.key(),
          ask: inputs.text(),
        });
        assert.equal((await client.as("sink").call("recv")).length, 1);
        await client.as("sink").call("ack", { ack_of: seq, answer: "yes" });
      },
    }),
    ...dashboardRows("1,000,000 messages against 10,000"),
  ],
});

async function relayWithServers(bench: Bench, size: number) {
  const relay = await startRelay(bench);
  const names = Array.from({ length: size }, (_, i) => `server-${i}`);
  const connectAll = () =>
    Promise.all(names.map((name) => eventually(() => openLink(relay, name))));
  let links = await connectAll();
  bench.defer(() => links.forEach(hangUp));
  await Promise.all(
    links.map((link) =>
      link.request({ op: "join", thread: "t", description: "bench", activity: null }),
    ),
  );
  const reconnect = async () => {
    links = await connectAll();
  };
  const locker = await clientLocker(await startHome(bench, { relay }), true);
  return { relay, reconnect, locker: { ...locker, name: `with ${figure(size)}` } };
}

/** The relay decides on one thread, so this bounds a fleet whose machines have their own cores. */
function cpuOfCycle(bench: Bench, { relay, locker }: { relay: Relay; locker: Locker }): Side {
  const cycle = async (lane: number) => (await locker.claim(bench.inputs.key(), lane))();
  return {
    name: locker.name,
    async measure(ms) {
      const before = cpuNanoseconds(relay.pid());
      const count = await inLanes(IN_FLIGHT, forMs(ms), cycle);
      return { value: (cpuNanoseconds(relay.pid()) - before) / 1000 / count };
    },
  };
}

const manyServers = suite({
  async start(bench) {
    return {
      few: await relayWithServers(bench, 10),
      many: await relayWithServers(bench, bench.quick ? 100 : 1_000),
    };
  },
  rows: [
    {
      name: "one shared claim, with 1,000 connected servers against 10",
      unit: "ms",
      atMost: 1.5,
      sides: ({ few, many }, bench) => ({
        ours: claimLatency(bench, many.locker),
        baselines: [claimLatency(bench, few.locker)],
      }),
    },
    {
      name: "CPU of the relay for a shared cycle, with 1,000 connected servers against 10",
      unit: "µs",
      atMost: 1.5,
      sides: ({ few, many }, bench) => ({
        ours: cpuOfCycle(bench, many),
        baselines: [cpuOfCycle(bench, few)],
      }),
    },
    {
      name: "memory of the relay, with 1,000 connected servers against 10",
      unit: "MiB",
      atMost: 2,
      sides: ({ few, many }) => ({
        ours: memoryOf(many.locker.name, many.relay.pid()),
        baselines: [memoryOf(few.locker.name, few.relay.pid())],
      }),
    },
    {
      name: "1,000 servers back after a restart of the relay",
      unit: "ms",
      atMost: 1,
      sides: ({ many }) => ({
        ours: duration("from start until all have the state", many.relay.kill, () =>
          many.relay.start().then(many.reconnect),
        ),
        baselines: [budget(10_000)],
      }),
    },
  ],
});

export default [liveClaims, storedMessages, manyServers];
