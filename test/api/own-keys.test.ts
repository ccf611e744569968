import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { createServer } from "node:http";
import type { Socket } from "node:net";
import { expect, test } from "vitest";
import { MINUTE } from "../../packages/base/core/duration.ts";
import { newOwnKey } from "../../packages/base/protocol/own-key.ts";
import { connect } from "../../packages/interfaces/client/connect.ts";
import { InProcess } from "../events/in-process.ts";
import { worldForFile } from "../support/lifetime.ts";
import { kill } from "../support/processes.ts";
import type { Machine } from "../support/world.ts";
import { mcpOf } from "./mcp-client.ts";
import { clientOf, httpOf, twoServers } from "./support.ts";

const world = worldForFile();

const DIES = `
  const { Socket } = require("node:net");
  const { write } = Socket.prototype;
  Socket.prototype.write = function (data, ...rest) {
    if (String(data).includes(process.env.LAST_WORDS)) process.kill(process.pid, "SIGKILL");
    return write.call(this, data, ...rest);
  };`;

/** Starts a server that is killed as it is about to send `lastWords`. Its successors are sound. */
async function doomed({ env }: Machine, lastWords: string) {
  const preload = `--require ${world.file("dies.cjs", DIES)}`;
  const child = world.spawn(["server", "run"], {
    ...env,
    NODE_OPTIONS: preload,
    LAST_WORDS: lastWords,
  });
  world.onClose(() => child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child;
}

const NOTE = ["note", "--to", "a", "--body-file", world.file("body", "hello")];

test("bus repeats a send whose answer died with the server, and it arrives once", async () => {
  const machine = world.machine();
  const server = await doomed(machine, "sent #");
  const sent = await machine.as("a")(...NOTE);
  expect([sent.code, sent.stdout, sent.stderr]).toEqual([0, "sent #1 note -> a\n", ""]);
  expect(server.signalCode).toBe("SIGKILL");
  expect((await machine.as("a")(...NOTE)).stdout).toBe("sent #2 note -> a\n");
});

test("a lease whose answer died with the server reaches its caller, and no second is taken", async () => {
  const machine = world.machine();
  const server = await doomed(machine, "leased AG-");
  const bus = await clientOf(machine, "a");
  await bus.call("task.project.add", { project: "AG" });
  await bus.call("task.add-many", { project: "AG", tasks: [{ title: "1" }, { title: "2" }] });
  expect((await machine.as("a")("task", "next", "AG")).stdout).toContain("leased AG-1");
  expect(server.signalCode).toBe("SIGKILL");
  expect((await bus.call("task.show", { key: "AG-2" })).state).toBe("ready");
});

test("the MCP server does the same", async () => {
  const machine = world.machine();
  const server = await doomed(machine, '"result":"sent"');
  const mcp = await mcpOf(machine, "--thread", "a");
  const sent = await mcp.callTool({
    name: "bus_send",
    arguments: { kind: "note", to: ["a"], body: "hello" },
  });
  expect(sent.structuredContent).toMatchObject({ ok: true, result: [{ seq: 1 }], notes: [] });
  expect(server.signalCode).toBe("SIGKILL");
  expect((await machine.bus("log", "--json")).json).toHaveLength(1);
});

test("where the server stays away, the failure has the key under which to repeat the call", async () => {
  const machine = world.machine();
  await doomed(machine, '"result":"sent"');
  const api = await httpOf(machine);
  const env = { BUS_URL: api.url, BUS_API_KEY: await api.key({ thread: "a" }) };
  const lost = await world.run(NOTE, env);
  const [, key] = /may or may not have happened.*--idempotency-key (\S+)/.exec(lost.stderr);
  expect(lost.code).toBe(1);
  await machine.bus("status");
  expect((await world.run([...NOTE, "--idempotency-key", key], env)).stdout).toContain("sent #1 ");
  expect((await machine.bus("log", "--json")).json).toHaveLength(1);
});

test("a command whose key is null gets one of bus's own, and happens once", async () => {
  const machine = world.machine();
  const server = await doomed(machine, "exit_code");
  const note = { op: "note", to: "a", body: "hello", idempotency_key: null };
  expect((await machine.as("a")("call", JSON.stringify(note))).code).toBe(0);
  expect(server.signalCode).toBe("SIGKILL");
  expect((await machine.bus("log", "--json")).json).toHaveLength(1);
});

test("a command that only mentions a key is told that its outcome is unknown", async () => {
  const machine = world.machine();
  await doomed(machine, "sent #");
  const noServer = world.file("no-server.cjs", 'if (process.argv[3] === "run") process.exit(1)');
  const env = { ...machine.env, BUS_THREAD: "a", NODE_OPTIONS: `--require ${noServer}` };
  const lost = await world.run([...NOTE, "--ref", "the idempotency-key header"], env);
  expect(lost.stderr).toMatch(/may or may not have happened.*could not start.*bus log/);
});

/** A client whose calls `answer` gets, in place of a server. */
async function clientOfMock(answer) {
  const mock = createServer(answer).listen(0, "127.0.0.1");
  await once(mock, "listening");
  const client = await connect({ url: `http://127.0.0.1:${mock.address().port}`, key: "key" });
  world.onClose(() => {
    client.close();
    mock.close();
  });
  return client;
}

test("a connection that times out once the request has left is no server out of reach", async () => {
  let socket: Socket;
  const keep = (made) => {
    socket = made.socket;
  };
  subscribe("net.client.socket", keep);
  const timeout = Object.assign(new Error("timed out"), { code: "ETIMEDOUT", syscall: "read" });
  const client = await clientOfMock(() => socket.destroy(timeout));
  const failure = await client.call("note", { to: "a", body: "hello" }).catch((error) => error);
  unsubscribe("net.client.socket", keep);
  expect(failure.details).toMatchObject({ outcome: "unknown" });
});

test("a repeat outlasts the error page of a proxy whose server is restarting", async () => {
  const statuses = [502, 503, 200];
  const client = await clientOfMock((_request, response) => {
    const status = statuses.shift();
    const answer = JSON.stringify({ ok: true, result: [], exit_code: 0, notes: [] });
    response.writeHead(status).end(status === 200 ? answer : "<h1>No server</h1>");
  });
  const note = { to: "a", body: "hello", idempotency_key: newOwnKey() };
  expect(await client.call("note", note)).toEqual([]);
});

test("a crossed send arrives once, after a crash and after rc 69 alike", async () => {
  const { proxy, here, a, b } = await twoServers(world, "here", "there");
  for (const bus of [a, b]) await bus.call("join", { description: "tests" });
  const send = (ref: string) =>
    here.as("a")("question", "--to", "b@there", "--ref", ref, "--ask", "?");
  const arrives = async (ref: string) =>
    expect(await b.call("recv", { wait: "30s" })).toMatchObject([{ ref }]);

  const { pid } = await a.call("status");
  proxy.set("deaf");
  const crashed = send("pr:1");
  await arrives("pr:1");
  process.kill(pid, "SIGSTOP");
  proxy.set("none");
  await kill(pid);
  expect((await crashed).code).toBe(0);

  proxy.set("deaf");
  const unsure = send("pr:2");
  await arrives("pr:2");
  proxy.set("cut");
  expect((await unsure).code).toBe(69);
  proxy.set("none");
  await expect.poll(() => here.relayState()).toBe("connected");
  expect((await send("pr:2")).code).toBe(0);

  await send("pr:3");
  await arrives("pr:3");
});

test("a forced release is not repeated after a crash, as it would force out the next holder", async () => {
  const { proxy, here, a, b } = await twoServers(world, "forcing", "holding");
  const resource = "pr:acme/api#1";
  await b.call("claim", { resource, reason: "test" });
  await b.as("next").call("claim", { resource, reason: "test", wait: true });
  const holder = async () => (await b.call("lease", { resource })).claim?.holder_thread;

  const { pid } = await a.call("status");
  proxy.set("deaf");
  const forced = here.as("a")("release", resource, "--force", "--reason", "stuck");
  await expect.poll(holder).toContain("next");
  process.kill(pid, "SIGSTOP");
  proxy.set("none");
  await kill(pid);
  expect(await forced).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("may or may not"),
  });
  expect(await holder()).toContain("next");
});

test("under a command's own key, a lease that was not written out is given back and not replayed", async () => {
  const home = new InProcess();
  const bus = home.bus.as("a");
  await bus.call("task.project.add", { project: "AG" });
  await bus.call("task.add", { project: "AG", title: "1" });
  const next = { project: "AG", idempotency_key: newOwnKey() };
  const missed = await bus.exchange("task.next", next);
  const repeat = bus.call("task.next", next);
  missed.handover.abandoned();
  const { claimed } = await repeat;
  expect(claimed.token).toBeGreaterThan(missed.answer.result.claimed.token);
  expect((await bus.call("task.show", { key: "AG-1" })).lease.token).toBe(claimed.token);
  home.close();
});

test("what is safe to repeat stores no answer under a command's own key", async () => {
  const home = new InProcess();
  const bus = home.bus.as("a");
  await bus.call("claim", { resource: "lock:x", reason: "test" });
  await bus.call("heartbeat", { resource: "lock:x", idempotency_key: newOwnKey() });
  await bus.call("recv", { idempotency_key: newOwnKey() });
  expect(home.db.prepare("SELECT * FROM first_answers").all()).toEqual([]);
  home.close();
});

test("under a command's own key too, a repeat does not say held of a holding that has ended", async () => {
  const home = new InProcess();
  const bus = home.bus.as("a");
  const claim = { resource: "lock:x", reason: "test", ttl: "1m", idempotency_key: newOwnKey() };
  expect(await bus.call("claim", claim)).toEqual(await bus.call("claim", claim));
  home.aheadMs += MINUTE;
  await expect(bus.call("claim", claim)).rejects.toMatchObject({ code: "not_held" });
  home.close();
});
