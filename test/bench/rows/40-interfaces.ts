import assert from "node:assert/strict";
import { Pool } from "undici";
import { resultOf } from "../../../packages/base/protocol/answer.ts";
import { mcpClientOf } from "../../api/mcp-client.ts";
import { BbMachine } from "../../bb/bb-machine.ts";
import { BUS, World } from "../../support/world.ts";
import type { Bench } from "../frame/bench.ts";
import type { Inputs } from "../frame/inputs.ts";
import { suite } from "../frame/suite.ts";
import { cycles, type Locker } from "../measure/locks.ts";
import { IN_FLIGHT, latency } from "../measure/timing.ts";
import { floorOfHttp, floors } from "../ours/floor.ts";
import { type Home, nodeArgsOf, startHome } from "../ours/servers.ts";
import { startEtcd } from "../peers/etcd.ts";

// The same work by each way in. A command line's own rows are with the verbs.

// biome-ignore lint/suspicious/noExplicitAny: the rows assert on the shape
type Send = (command: { op: string; [field: string]: unknown }) => Promise<any>;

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

async function overHttp(bench: Bench, { client }: Home): Promise<Send> {
  const { listen } = await client.call("config.set", { key: "listen", value: "0" });
  const { key } = await client.call("key.create", { thread: "bench" });
  const pool = new Pool(`http://${listen}`, { connections: IN_FLIGHT });
  bench.defer(() => pool.destroy());
  const post = {
    path: "/api/commands",
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
  };
  return async (command) =>
    (await pool.request({ ...post, body: JSON.stringify(command) })).body.json();
}

const OUR_MCP = [BUS, "mcp", "--thread", "bench"];
const BARE_MCP = nodeArgsOf(new URL("../ours/bare-mcp.ts", import.meta.url));

async function overMcp(bench: Bench, { env }: Home, args = OUR_MCP): Promise<Send> {
  const mcp = await mcpClientOf(args, env);
  bench.defer(() => mcp.close());
  return async ({ op, ...input }) =>
    (await mcp.callTool({ name: "bus_call", arguments: { op, input } })).structuredContent;
}

/** `bb bus call`, sent to a stand-in for bb in another process. */
async function overBb(bench: Bench): Promise<Send> {
  const world = new World();
  bench.defer(() => world.close());
  const machine = new BbMachine(world);
  await machine.as("bench")("task", "project", "add", "AG");
  const context = { threadId: "bench", cwd: world.dir };
  // In a turn, messages wait for `recv` as they do on the other routes.
  await machine.bb.beginTurn("bench");
  return async (command) =>
    JSON.parse((await machine.bb.cli(["call", JSON.stringify(command)], context)).stdout);
}

type Call = (op: string, input?: object) => ReturnType<Send>;

/** Each is a whole exchange, and checks that it happened. */
const WORK: Record<string, (call: Call, inputs: Inputs) => Promise<void>> = {
  async "a claim and its release"(call, inputs) {
    const resource = inputs.key();
    assert.equal((await call("claim", { resource, reason: "merge" })).result, "held");
    await call("release", { resource });
  },
  async "a task added, leased and done"(call, inputs) {
    await call("task.add", { project: "AG", title: "job", payload: { text: inputs.text() } });
    await call("task.done", { key: (await call("task.next", { project: "AG" })).claimed.key });
  },
};

function timed(name: string, send: Send, work: (typeof WORK)[string], { inputs }: Bench) {
  const call: Call = async (op, input) => resultOf(await send({ op, ...input }));
  return latency(name, () => work(call, inputs));
}

/** The typed client is the baseline: it is one hop to the same server. */
const againstTheClient = Object.entries({ HTTP: overHttp, MCP: overMcp, bb: overBb }).map(
  ([route, open]) =>
    suite({
      async start(bench) {
        const home = await startHome(bench);
        await home.client.call("task.project.add", { project: "AG" });
        const direct: Send = ({ op, ...input }) => home.client.request(op, input);
        const bare = route === "MCP" ? [await overMcp(bench, home, BARE_MCP)] : [];
        return { direct, routed: await open(bench, home), bare };
      },
      rows: Object.entries(WORK).map(([what, work]) => ({
        name: `interface: ${what} by ${route}`,
        unit: "ms",
        atMost: 2,
        brief: true,
        sides: ({ direct, routed, bare }, bench) => ({
          ours: timed(route, routed, work, bench),
          baselines: [timed("the client", direct, work, bench)],
          beside: bare.map((send) => timed("floor: MCP straight to the client", send, work, bench)),
        }),
      })),
    }),
);

const ROUTES = {
  "the client, with idempotency keys": async (_bench: Bench, { client }: Home) =>
    lockerOf("bus client, a key on each call", ({ op, ...input }) =>
      client.request(op, { ...input, idempotency_key: crypto.randomUUID() }),
    ),
  HTTP: async (bench: Bench, home: Home) => lockerOf("bus over HTTP", await overHttp(bench, home)),
};

const againstEtcd = suite({
  start: async (bench) => ({
    home: await startHome(bench),
    etcd: await startEtcd(bench, { nodes: 1 }),
  }),
  rows: Object.entries(ROUTES).map(([route, open]) => ({
    name: `interface: claim and release by ${route}`,
    unit: "cycles/s",
    atLeast: 1,
    sides: async ({ home, etcd }, bench) => ({
      ours: cycles(bench, await open(bench, home)),
      baselines: [etcd.cycles],
      beside: [
        route === "HTTP" ? await floorOfHttp(bench) : (await floors(bench, {}, false)).cycles,
      ],
    }),
  })),
});

export default [againstEtcd, ...againstTheClient];
