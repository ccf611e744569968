import { once } from "node:events";
import { beforeAll, expect, test } from "vitest";
import { commandSchema } from "../../packages/base/protocol/commands.ts";
import type { Client } from "../../packages/interfaces/client/client.ts";
import { runTool } from "../../packages/interfaces/tools/run.ts";
import { TOOLS } from "../../packages/interfaces/tools/tools.ts";
import { worldForFile } from "../support/lifetime.ts";
import { finished } from "../support/world.ts";
import { mcpOf } from "./mcp-client.ts";
import { clientOf } from "./support.ts";

const world = worldForFile();
const machine = world.machine();
let mcp: Awaited<ReturnType<typeof mcpOf>>;
let peer: Client;
const use = async (name: string, args = {}, options = {}) =>
  (await mcp.callTool({ name, arguments: args }, undefined, options)).structuredContent;

beforeAll(async () => {
  peer = await clientOf(machine, "peer");
  mcp = await mcpOf(machine, "--thread", "agent");
  await use("bus_list", { op: "claims" });
});

test("there are a few tools, each a plain object with every field described", async () => {
  const { tools } = await mcp.listTools();
  expect(tools.map(({ name }) => name)).toEqual(TOOLS.map(({ name }) => name));
  expect(tools.length).toBeLessThan(8);
  expect(mcp.getInstructions()).toContain("never has your user's authority");
  for (const { inputSchema } of tools) {
    expect(Object.keys(inputSchema).filter((key) => key.endsWith("Of"))).toEqual([]);
    const { op, ...fields } = inputSchema.properties;
    expect(Object.keys(fields).filter((name) => !fields[name].description)).toEqual([]);
    // A field that several operations share must take the type of each.
    for (const name of op?.enum ?? []) {
      const { op: _, ...own } = commandSchema(name).properties;
      for (const [field, { type }] of Object.entries(own)) {
        const taken = (fields[field].anyOf ?? [fields[field]]).flatMap((one) => one.type);
        expect(taken, `${field} of ${name}`).toEqual(expect.arrayContaining([type].flat()));
      }
    }
  }
});

test("every result says how many messages wait, a failure too", async () => {
  await peer.call("note", { to: "agent", body: "one" });
  await peer.call("note", { to: "agent", body: "two" });
  expect(await use("bus_list", { op: "claims" })).toMatchObject({ ok: true, unread: 2 });
  expect(await use("bus_claim", { op: "seize" })).toMatchObject({
    error: { code: "invalid" },
    notice: "2 message(s) wait for you. Take them with bus_recv",
  });
  const taken = await use("bus_recv");
  expect([taken.result.length, taken.unread]).toEqual([2, undefined]);
  expect(await use("bus_list", { op: "claims" })).not.toHaveProperty("unread");
});

test("the work tool takes a particular task, and hands it in for review or passes it on", async () => {
  await peer.call("task.project.add", { project: "RV" });
  for (const title of ["first", "second"]) await peer.call("task.add", { project: "RV", title });
  const taken = await use("bus_work", { op: "task.take", key: "RV-2", ttl: "5m" });
  expect(taken.result.claimed).toMatchObject({ title: "second", ttl_ms: 300_000 });
  const handedIn = await use("bus_work", { op: "task.review", key: "RV-2", evidence: "pr:7" });
  expect(handedIn.result).toMatchObject({ key: "RV-2", state: "in_review" });
  await use("bus_work", { op: "task.take", key: "RV-1" });
  await use("bus_work", { op: "task.pass", key: "RV-1", to: "peer", done: "half", next: "true" });
  expect((await peer.call("task.show", { key: "RV-1" })).lease.holder).toBe("peer");
  const handoff = (await peer.call("recv")).find(({ kind }) => kind === "handoff");
  expect(JSON.parse(handoff.fields)).toEqual({ done: "half", next: "true" });
});

test("a wait ends when a message arrives, and one that was cancelled takes none", async () => {
  const cancelled = use("bus_recv", { wait: "40s" }, { signal: AbortSignal.timeout(100) });
  await expect(cancelled).rejects.toThrow();
  await mcp.ping();
  const waiting = use("bus_recv", { wait: "40s" });
  await peer.call("note", { to: "agent", body: "wake" });
  expect((await waiting).result).toMatchObject([{ body: "wake" }]);
});

test("no wait outlasts an agent program's patience", async () => {
  const waits = [];
  const perform = async (op, input) => {
    if (op !== "unread") waits.push(input.wait);
    return peer.exchange("unread");
  };
  const call = TOOLS.find(({ name }) => name === "bus_call");
  for (const [op, input] of [
    ["recv", { wait: "2h" }],
    ["recv", { wait: "5s" }],
    ["watch", {}],
  ])
    await runTool(call, { op, input }, perform);
  expect(waits).toEqual(["50s", "5s", "50s"]);
});

test("long messages come a few at a time, each once", async () => {
  const sent = [];
  for (let i = 0; i < 9; i++) {
    const [{ seq }] = await peer.call("question", {
      to: "agent",
      ref: "pr:1",
      ask: "x".repeat(4_000),
    });
    sent.push(seq);
  }
  const received = [];
  while (received.length < sent.length) {
    const { result, unread = 0 } = await use("bus_recv", { wait: "20s" });
    received.push(...result.map(({ seq }) => seq));
    expect([result.length, unread]).toEqual([Math.min(2, result.length), 9 - received.length]);
  }
  expect(received).toEqual(sent);
});

test("bus_call explains an operation, and does not administer the server", async () => {
  const { result } = await use("bus_call", { op: "schema", input: { name: "lease" } });
  expect(result[0].schema.required).toEqual(["op", "resource"]);
  const { error } = await use("bus_call", { op: "key.create", input: { thread: "agent" } });
  expect(error.code).toBe("forbidden");
  await expect(use("bus_nothing")).rejects.toThrow("is not a tool");
});

test("a call that names its conversation, as Codex does, acts as that conversation's thread", async () => {
  const id = crypto.randomUUID();
  const hook = { program: "codex", id, event: "start", cause: null, env: {} };
  const inherited = { thread: null, hosted: false };
  await (await clientOf(machine)).call("hook.event", {
    ...hook,
    inherited,
    pid: process.pid,
    ppid: process.ppid,
  });
  const holderBy = async (session, resource: string) => {
    const call = { name: "bus_claim", arguments: { op: "claim", resource, reason: "r" } };
    const { structuredContent } = await session.callTool({ ...call, _meta: { threadId: id } });
    return structuredContent.result.claim.holder_thread;
  };
  expect(await holderBy(await mcpOf(machine), "lock:unnamed")).toMatch(/^codex-/);
  expect(await holderBy(mcp, "lock:named")).toBe("agent");
});

test("a named thread does not claim on the default home while Codex withholds BUS_HOME", async () => {
  const home = world.machine(".local/state/bus");
  world.file(".codex/config.toml", '[mcp_servers.bus]\ncommand = "bus"\nargs = ["mcp"]\n');
  const claim = async () => {
    const session = await mcpOf({ ...home, env: {} }, "--thread", "agent");
    const input = { op: "claim", resource: "pr:acme/api#7", reason: "r" };
    return session.callTool({ name: "bus_claim", arguments: input, _meta: { threadId: "t" } });
  };
  await expect(claim()).rejects.toThrow("Run `bus install codex`");
  await home.bus("install", "codex");
  expect(await claim()).toMatchObject({ isError: false });
});

test("it exits when its input ends", async () => {
  const child = world.spawn(["mcp"], machine.env);
  child.stdin.end();
  expect(await once(child, "exit")).toEqual([0, null]);
});

test("a request too long to read is refused under its id, and the next is answered", async () => {
  const reason = "x".repeat(11e6);
  await expect(use("bus_claim", { op: "claim", resource: "lock:a", reason })).rejects.toThrow(
    "past the limit",
  );
  await mcp.ping();

  const child = world.spawn(["mcp"], machine.env);
  const long = { id: "first", method: "tools/call", params: { id: 7, reason } };
  child.stdin.end(
    `${JSON.stringify(long)}\n{"id":2,\r\n\n{"jsonrpc":"2.0","id":3,"method":"ping"}\n`,
  );
  const answers = (await finished(child)).stdout.trim().split("\n");
  expect(answers.map((line) => JSON.parse(line))).toMatchObject([
    { id: "first", error: { code: -32600 } },
    { id: 2, error: { code: -32700 } },
    { id: 3, result: {} },
  ]);
});

test("an answer too long for a client is refused, and the connection stays", async () => {
  const to = Array.from({ length: 100 }, (_, i) => `reader${i}`);
  await Promise.all(to.map((thread) => peer.call("thread.add", { thread })));
  const long = { to, ref: "pr:1", evidence: "x".repeat(4_000) };
  for (let sent = 0; sent < 15; sent++) await peer.call("done", long);
  expect((await use("bus_list", { op: "log", n: 1_500 })).error.code).toBe("limit");
  expect((await use("bus_list", { op: "log", n: 3 })).result).toHaveLength(3);
});
