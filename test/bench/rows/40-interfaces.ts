import assert from "node:assert/strict";
import { Pool } from "undici";
import { startMcp } from "../../api/mcp-client.ts";
import { BUS } from "../../support/world.ts";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { claimLatency, cycles, type Locker } from "../measure/locks.ts";
import { bareNode, wholeProcess } from "../measure/process.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import { clientLocker } from "../ours/lockers.ts";
import { type Home, startHome } from "../ours/servers.ts";
import { startEtcd } from "../peers/etcd.ts";

// The same local claim by each way in. A command line's own rows are with the verbs.

type Send = (command: object) => Promise<{ result: { result: string } }>;

function lockerOf(name: string, send: Send): Locker {
  return {
    name,
    async claim(resource) {
      assert.equal((await send({ op: "claim", resource, reason: "merge" })).result.result, "held");
      return async () =>
        assert.equal((await send({ op: "release", resource })).result.result, "released");
    },
  };
}

async function httpLocker(bench: Bench, { client }: Home): Promise<Locker> {
  const { listen } = await client.call("config.set", { key: "listen", value: "0" });
  const { key } = await client.call("key.create", { thread: "bench" });
  const pool = new Pool(`http://${listen}`, { connections: IN_FLIGHT });
  bench.defer(() => pool.destroy());
  const post = {
    path: "/api/commands",
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
  };
  return lockerOf("bus over HTTP", async (command) =>
    (await pool.request({ ...post, body: JSON.stringify(command) })).body.json(),
  );
}

async function mcpLocker(bench: Bench, { env }: Home): Promise<Locker> {
  const mcp = await startMcp(env, "--thread", "bench");
  bench.defer(() => mcp.close());
  return lockerOf(
    "bus mcp, from the SDK's client",
    async (command) =>
      (await mcp.callTool({ name: "bus_claim", arguments: command })).structuredContent,
  );
}

const ROUTES = {
  "the client": (_bench: Bench, home: Home) => clientLocker(home, false),
  "the client, with idempotency keys": async (_bench: Bench, { client }: Home) =>
    lockerOf("bus client, a key on each call", ({ op, ...input }) =>
      client.request(op, { ...input, idempotency_key: crypto.randomUUID() }),
    ),
  HTTP: httpLocker,
};

export default suite({
  start: async (bench) => ({
    home: await startHome(bench),
    etcd: await startEtcd(bench, { nodes: 1 }),
  }),
  rows: [
    {
      name: "interface: bus call, as a whole process",
      unit: "ms",
      atMost: 1.5,
      sides({ home }, bench) {
        const command = () =>
          JSON.stringify({ op: "claim", resource: bench.inputs.key(), reason: "merge" });
        const env = { ...home.env, BUS_THREAD: "bench" };
        const ours = wholeProcess("bus call", () => [process.execPath, BUS, "call", command()], {
          env,
        });
        return { ours, baselines: [bareNode()] };
      },
    },
    ...Object.entries(ROUTES).map(([route, open]) => ({
      name: `interface: claim and release by ${route}`,
      unit: "cycles/s",
      atLeast: 1,
      sides: async ({ home, etcd }, bench) => ({
        ours: cycles(bench, await open(bench, home)),
        baselines: etcd.lockers.map((locker) => cycles(bench, locker)),
      }),
    })),
    {
      name: "interface: one claim by MCP",
      unit: "ms",
      atMost: 1,
      sides: async ({ home, etcd }, bench) => ({
        ours: claimLatency(bench, await mcpLocker(bench, home)),
        baselines: [claimLatency(bench, etcd.stock)],
      }),
    },
  ],
});
