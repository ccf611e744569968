import { once } from "node:events";
import { beforeAll, expect, test } from "vitest";
import { deferred } from "../../packages/base/system/deferred.ts";
import type { Client } from "../../packages/interfaces/client/public.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freeze } from "../support/processes.ts";
import { type RelayProcess, succeed } from "../support/world.ts";
import { refused } from "./in-process.ts";

const world = worldForFile();
const [home, away] = [world.machine("home"), world.machine("away")];
let relay: RelayProcess;
let lead: Client;
let visitor: Client;

beforeAll(async () => {
  relay = await world.relay();
  await Promise.all([home.connect(relay), away.connect(relay)]);
  // The same name on both servers, which must never be taken for one thread.
  [lead, visitor] = await Promise.all([home, away].map((machine) => clientOf(machine, "w")));
  await visitor.call("join", { description: "works" });
});

let projects = 0;
async function shared(tasks = 1) {
  const project = `P${++projects}`;
  await lead.call("task.project.add", { project });
  await lead.call("task.share", { project });
  for (let i = 0; i < tasks; i++) await lead.call("task.add", { project, title: "work" });
  const show = () => lead.call("task.show", { key: `${project}-1` });
  return { project, there: `${project}@home`, key: `${project}-1@home`, show };
}

const bothConnected = () =>
  expect
    .poll(async () => [await home.relayState(), await away.relayState()])
    .toEqual(["connected", "connected"]);
const notices = async (client: Client) =>
  (await client.call("recv", { wait: "20s" })).map(({ text }) => text);

test("the largest lease fits in a packet between servers", async () => {
  const { project, there } = await shared(0);
  const wide = (chars) => "\u{1F68C}".repeat(chars);
  const blockers = Array.from({ length: 1_000 }, () => ({ title: wide(200), backlog: true }));
  const added = await lead.call("task.add-many", { project, tasks: blockers });
  const keys = added.map(({ key }) => key);
  await Promise.all(keys.map((key) => lead.call("task.move", { key, state: "cancelled" })));
  const payload = "界".repeat(31_990);
  const { key } = await lead.call("task.add", {
    project,
    title: wide(200),
    description: "\u0001".repeat(20_000),
    acceptance: Array(20).fill("\u0001".repeat(1_000)),
    payload,
    signal: "go",
    blocked_by: keys,
  });
  await lead.call("task.signal", { key, name: "go", payload });
  const { claimed } = await visitor.call("task.next", { project: there });
  expect(claimed).toMatchObject({ payload, inputs: { length: 1_000 } });
  expect(claimed.inputs.at(-1)).toMatchObject({ title: null, omitted: true });
  await visitor.call("task.done", { key: claimed.key });
});

test("a joined thread works a shared board under its own name", async () => {
  const { project, there, key, show } = await shared();
  const bus = away.as("w");
  const added = await succeed(
    bus(
      "task",
      "add",
      there,
      "--title",
      "second",
      "--blocked-by",
      key,
      "--assignee",
      "w",
      "--requires",
      "gpu",
    ),
  );
  expect(added.stdout).toBe(`${project}-2@home\n`);
  const { token } = (await succeed(bus("task", "next", there, "--json"))).json.claimed;
  expect((await show()).lease).toMatchObject({ holder: "w@away", token });
  const listed = [await lead.call("claims"), (await lead.call("snapshot")).claims].flat();
  expect(listed.map(({ server, shared }) => [server, shared])).toEqual([
    ["away", undefined],
    ["away", undefined],
  ]);
  expect((await succeed(bus("heartbeat", `task:${key.toLowerCase()}`))).stdout).toContain(
    `held task:${key} until`,
  );
  expect((await visitor.call("lease", { resource: `task:${key}` })).claim).toMatchObject({
    holder_server: "away",
    token,
  });
  const checks = [visitor, lead].map((client) =>
    client.request("check", { resource: `task:${key}` }),
  );
  checks.push(visitor.request("check", { resource: `task:${key}`, token: token + 1 }));
  expect((await Promise.all(checks)).map(({ exit_code }) => exit_code)).toEqual([0, 75, 75]);
  await refused(lead.call("task.done", { key }), "not_held", "w@away does");
  await refused(
    visitor.call("claim", { resource: `task:${key}`, reason: "x" }),
    "invalid",
    `task take ${key}`,
  );
  await visitor.call("release", { resource: `task:${key}` });
  await visitor.call("task.take", { key });
  expect((await visitor.call("task.done", { key, result: 1, next: true })).claimed).toBeNull();
  await visitor.call("task.capabilities", { capabilities: ["gpu"] });
  expect((await visitor.call("task.next", { project: there })).claimed?.inputs).toMatchObject([
    { key, result: 1 },
  ]);
  expect(
    (await visitor.call("task.search", { project: there, query: "assignee:w" })).tasks,
  ).toHaveLength(1);
  expect((await visitor.call("task.history", { key }))[0].detail.by).toBe("w@home");
});

test("an unshared project cannot be told from one that does not exist", async () => {
  const { there } = await shared();
  await lead.call("task.project.add", { project: "SECRET" });
  await lead.call("task.add", { project: "SECRET", title: "hidden" });
  await lead.call("task.take", { key: "SECRET-1" });
  const asks = (project: string) => [
    visitor.call("task.list", { project: `${project}@home` }),
    visitor.call("task.list", { project: there, after: `${project}-1@home` }),
    visitor.call("task.show", { key: `${project}-1@home` }),
    visitor.call("lease", { resource: `task:${project}-1@home` }),
    visitor.call("release", { resource: `task:${project}-1@home`, force: true, reason: "x" }),
  ];
  for (const project of ["SECRET", "ABSENT"]) {
    await Promise.all(
      asks(project).map((ask) => refused(ask, "not_found", `there is no project ${project}@home`)),
    );
  }
  expect((await visitor.call("task.search", { project: there, query: "hidden" })).tasks).toEqual(
    [],
  );
  await refused(visitor.as("stranger").call("task.next", { project: there }), "not_joined", "join");
  await refused(visitor.call("task.pause", { project: there }), "invalid", "only there");
});

test("a visitor is woken with a task, and told of its loss, by crossed mail", async () => {
  const { project, there, key } = await shared(0);
  expect((await visitor.call("task.next", { project: there, wait: true })).waiting).toBe(1);
  await lead.call("task.add", { project, title: "work" });
  expect(await notices(visitor)).toEqual([
    expect.stringMatching(`claim from bus@home.*GRANTED.*task done ${key}`),
  ]);
  // The notice outlasts both the relay's absence and a crash of the board's server.
  await relay.stop("SIGKILL");
  await lead.as("boss").call("task.assign", { key, to: "boss" });
  await home.crash();
  await relay.start();
  await bothConnected();
  expect(await notices(visitor)).toEqual([
    expect.stringMatching(`resource=task:${key}.*FORCED: boss`),
  ]);
  expect(await lead.call("recv")).toEqual([]);
});

test("archiving a visitor, or unsharing, ends its leases and waits", async () => {
  const { project, there, show } = await shared();
  const short = visitor.as("short");
  await short.call("join", { description: "leaves soon" });
  await short.call("task.next", { project: there });
  await short.call("task.next", { project: there, wait: true });
  await visitor.call("thread.archive", { thread: "short" });
  await expect.poll(show).toMatchObject({ state: "ready", failures: 0 });
  await visitor.call("task.next", { project: there });
  expect((await lead.call("task.unshare", { project })).counts).toMatchObject({ ready: 1 });
  expect(await notices(visitor)).toEqual([expect.stringContaining("no longer shared")]);
});

async function startAgent(client: Client) {
  const hook = {
    program: "claude",
    id: crypto.randomUUID(),
    cause: null,
    inherited: { thread: "agent", hosted: false },
    pid: 0,
    ppid: 0,
    env: {},
  };
  const agent = client.as("agent");
  await agent.call("hook.event", { ...hook, event: "start" });
  await agent.call("join", { description: "exits soon" });
  return { agent, exit: () => agent.call("hook.event", { ...hook, event: "end" }) };
}

test("an agent's exit ends its leases and waits, on its own server and on another", async () => {
  for (const client of [lead, visitor]) {
    const { project, there, show } = await shared();
    const { agent, exit } = await startAgent(client);
    await agent.call("task.next", { project: there });
    expect((await agent.call("task.next", { project: there, wait: true })).waiting).toBe(1);
    await exit();
    await expect
      .poll(show)
      .toMatchObject({ state: "ready", reason: expect.stringContaining("exited") });
    expect(await lead.call("task.pause", { project })).toMatchObject({ waiting: [] });
  }
});

test("an exit reaches a home that was away, also after a crash of the agent's server", async () => {
  const { there, show } = await shared();
  const { agent, exit } = await startAgent(visitor);
  await agent.call("task.next", { project: there });
  await home.stop();
  await exit();
  await away.crash();
  await bothConnected();
  await expect.poll(show).toMatchObject({ state: "ready", failures: 0 });
});

test("a late withdrawal never ends a lease or a wait that its thread has asked for again", async () => {
  const { project, there, key, show } = await shared();
  await visitor.exchange("task.take", { key });
  await visitor.exchange("task.next", { project: there, wait: true });
  await home.stop();
  await away.crash();
  // Both withdrawals find the home away, and wait for their next try.
  await expect.poll(() => away.relayState()).toBe("connected");
  await lead.call("task.project.list");
  const take = () => visitor.request("task.take", { key });
  let taken = await take();
  while (taken.exit_code === 69) taken = await take();
  await visitor.call("task.next", { project: there, wait: true });
  // A server that starts sends every withdrawal that it still has, ahead of any call.
  await away.stop();
  await bothConnected();
  await visitor.call("task.list", { project: there });
  expect((await show()).lease?.token).toBe(taken.result.claimed.token);
  expect((await lead.call("task.pause", { project })).waiting).toEqual(["w@away"]);
});

test("a run is aborted when its lease has passed to another run of its thread", async () => {
  const { there, key, show } = await shared();
  const errors = [];
  const started = deferred<void>();
  const handler = (_task, { signal }) => {
    started.resolve();
    return once(signal, "abort");
  };
  const worker = visitor.work(there, handler, { ttl: "9s", onError: (e) => errors.push(e) });
  await started.promise;
  const stopped = worker.stop();
  await visitor.call("task.release", { key });
  const { token } = (await visitor.call("task.take", { key })).claimed;
  await stopped;
  expect(errors).toMatchObject([{ code: "not_held" }]);
  expect((await show()).lease.token).toBe(token);
});

test("a repeat under one idempotency key adds one task", async () => {
  const { project, there } = await shared(0);
  const input = { project: there, title: "once", idempotency_key: "k" };
  const pid = await home.pid();
  await freeze(pid);
  // The client sends it again by itself, once its own server is back.
  const first = visitor.request("task.add", input);
  await visitor.call("peers");
  await away.crash();
  process.kill(pid, "SIGCONT");
  await first;
  await expect.poll(() => visitor.request("task.add", input)).toMatchObject({ ok: true });
  expect((await lead.call("task.list", { project })).tasks).toHaveLength(1);
});

test("a frozen home is rc 69, holds up nothing else, and leaves nothing leased", async () => {
  const { there, show } = await shared();
  const pid = await home.pid();
  await freeze(pid);
  try {
    const order: string[] = [];
    const next = visitor.request("task.next", { project: there }).finally(() => order.push("next"));
    for (const resource of ["lock:a", "lock:b"]) {
      await visitor.call("claim", { resource, reason: "x", shared: true });
    }
    order.push("claims");
    expect(await next).toMatchObject({
      exit_code: 69,
      error: { message: expect.stringContaining("You hold no new lease") },
    });
    expect(order).toEqual(["claims", "next"]);
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await bothConnected();
  await expect
    .poll(() => visitor.request("task.list", { project: there }))
    .toMatchObject({ ok: true });
  await expect.poll(show).toMatchObject({ state: "ready", failures: 0 });
});

test("a lease or a wait that the caller's server never handed over is withdrawn after its crash", async () => {
  const { project, there, show } = await shared();
  await visitor.exchange("task.next", { project: there });
  await visitor.exchange("task.next", { project: there, wait: true });
  const waiting = async () =>
    (await lead.call("task.project.list")).find(({ key }) => key === project)?.waiting;
  expect([(await show()).state, await waiting()]).toEqual(["in_progress", ["w@away"]]);
  await away.crash();
  await bothConnected();
  await expect.poll(async () => [(await show()).state, await waiting()]).toEqual(["ready", []]);
});

test("a restored home takes back the leases of visitors, and ends their waits", async () => {
  const { project, there, show } = await shared();
  await visitor.call("task.next", { project: there });
  await visitor.call("task.next", { project: there, wait: true });
  const backup = `${world.dir}/home.backup`;
  await succeed(home.bus("server", "backup", backup));
  await home.stop();
  await succeed(home.bus("server", "restore", backup));
  await bothConnected();
  expect(await show()).toMatchObject({ state: "ready", failures: 0 });
  expect(await lead.call("task.unshare", { project })).toMatchObject({ waiting: [] });
});

test("a home that is offline, or a relay that is, is rc 69", async () => {
  const { there } = await shared();
  const next = () => away.as("w")("task", "next", there);
  await home.stop();
  await expect
    .poll(next)
    .toMatchObject({ code: 69, stderr: expect.stringContaining("Nothing was done") });
  await relay.stop();
  expect(await next()).toMatchObject({ code: 69, stderr: expect.stringContaining("the relay at") });
});
