import { once } from "node:events";
import { beforeAll, describe, expect, test } from "vitest";
import { deferred } from "../../packages/base/system/deferred.ts";
import type { Client } from "../../packages/interfaces/client/public.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { startProxy } from "../support/proxy.ts";
import { type RelayProcess, succeed } from "../support/world.ts";
import { refused } from "./in-process.ts";

const world = worldForFile();
const [home, away] = [world.machine("home"), world.machine("away")];
let relay: RelayProcess;
/** On the link of `away`. */
let proxy: Awaited<ReturnType<typeof startProxy>>;
let lead: Client;
let visitor: Client;

beforeAll(async () => {
  relay = await world.relay();
  proxy = await startProxy(relay.port);
  world.onClose(proxy.close);
  await Promise.all([home.connect(relay), away.connect(relay, proxy.url)]);
  // The same name on both servers, which must never be taken for one thread.
  [lead, visitor] = await Promise.all([home, away].map((machine) => clientOf(machine, "w")));
});

let projects = 0;
async function local(tasks = 1) {
  const project = `P${++projects}`;
  await lead.call("task.project.add", { project });
  for (let i = 0; i < tasks; i++) await lead.call("task.add", { project, title: "work" });
  const [bare, key] = [`${project}-1`, `${project}-1@home`];
  const show = () => lead.call("task.show", { key: bare });
  const waiting = async () =>
    (await lead.call("task.project.list")).find((one) => one.key === project)?.waiting;
  return { project, there: `${project}@home`, bare, key, show, waiting };
}

async function shared(tasks = 1) {
  const names = await local(tasks);
  await lead.call("task.share", { project: names.project });
  return names;
}

const stateOf = async (client: Client) => (await client.call("status")).relay.state;
const bothConnected = () =>
  expect.poll(() => Promise.all([lead, visitor].map(stateOf))).toEqual(["connected", "connected"]);
const notices = async (client: Client) =>
  (await client.call("recv", { wait: "20s" })).map(({ text }) => text);
const held = async (client: Client) =>
  (await client.call("claims", { mine: true })).filter(({ state }) => state === "held");

async function whileCutOff(act: () => Promise<unknown>) {
  proxy.set("cut");
  await expect.poll(() => stateOf(visitor)).toBe("down");
  await act().finally(() => proxy.set("none"));
  await bothConnected();
}

/** The relay runs `call`, as `applied` shows, and is out of reach until that has ended. */
async function withReplyLost<Answer>(call: () => Promise<Answer>, applied: () => Promise<unknown>) {
  proxy.set("deaf");
  const answer = call();
  await expect.poll(applied).toBeTruthy();
  proxy.set("cut");
  await answer;
  proxy.set("none");
  await bothConnected();
  return answer;
}

let agents = 0;
async function startAgent(client: Client) {
  const thread = `agent${++agents}`;
  const inherited = { thread, hosted: false };
  const hook = { program: "claude", id: crypto.randomUUID(), pid: 0, ppid: 0, env: {}, inherited };
  const agent = client.as(thread);
  const fire = (event, cause = null) => agent.call("hook.event", { ...hook, event, cause });
  await fire("start");
  return { agent, thread, fire };
}

describe("verbs", () => {
  test("a thread works a shared board under its own name, with no join", async () => {
    const { project, there, key, show } = await shared();
    const bus = away.as("w");
    const fields = ["--blocked-by", key, "--assignee", "w", "--requires", "gpu"];
    const added = await succeed(bus("task", "add", there, "--title", "second", ...fields));
    expect(added.stdout).toBe(`${project}-2@home\n`);
    const { token } = (await succeed(bus("task", "next", there, "--json"))).json.claimed;
    expect((await show()).lease).toMatchObject({ holder: "w@away", token });
    const listed = [await lead.call("claims"), (await lead.call("snapshot")).claims].flat();
    expect(listed.map(({ server, shared }) => [server, shared])).toEqual([
      ["away", true],
      ["away", true],
    ]);
    expect((await succeed(bus("heartbeat", `task:${key.toLowerCase()}`))).stdout).toContain(
      `held task:${key} until`,
    );
    const resource = `task:${key}`;
    expect((await visitor.call("lease", { resource })).claim).toMatchObject({
      holder_server: "away",
      token,
    });
    const checks = [visitor, lead].map((client) => client.request("check", { resource }));
    checks.push(visitor.request("check", { resource, token: token + 1 }));
    expect((await Promise.all(checks)).map(({ exit_code }) => exit_code)).toEqual([0, 75, 75]);
    await refused(lead.call("task.done", { key }), "not_held", "w@away does");
    await refused(visitor.call("claim", { resource, reason: "x" }), "invalid", `task take ${key}`);
    await visitor.call("release", { resource });
    await refused(visitor.call("heartbeat", { resource }), "not_held", `task take ${key}`);
    await visitor.call("task.take", { key });
    expect((await visitor.call("task.done", { key, result: 1, next: true })).claimed).toBeNull();
    await visitor.call("task.capabilities", { capabilities: ["gpu"] });
    const { claimed } = await visitor.call("task.next", { project: there });
    expect(claimed?.inputs).toMatchObject([{ key, result: 1 }]);
    const found = await visitor.call("task.search", { project: there, query: "assignee:w" });
    expect(found.tasks).toHaveLength(1);
    expect((await visitor.call("task.history", { key }))[0].detail.by).toBe("w@home");
    await visitor.call("task.done", { key: claimed.key });
    expect([await held(visitor), await visitor.call("recv")]).toMatchObject([[], { length: 1 }]);
  });

  test("a plain name means the shared project, and the sharer's answers stay plain", async () => {
    const { project, bare, key } = await shared(2);
    const resource = `task:${bare}`;
    expect((await lead.call("task.next", { project })).claimed?.key).toBe(bare);
    expect((await lead.call("heartbeat", { resource })).resource).toBe(resource);
    expect(await visitor.call("lease", { resource })).toMatchObject({
      resource: `task:${key}`,
      claim: { holder_thread: "w", holder_server: "home" },
    });
    await visitor.call("release", { resource, force: true, reason: "stuck" });
    expect(await notices(lead)).toEqual([expect.stringContaining(`resource=${resource} `)]);
    expect(await lead.call("log", { ref: resource })).toHaveLength(1);
    await refused(lead.call("lease", { resource: `${resource}0` }), "not_found", "no task");
    await lead.call("task.take", { key: bare });
    await lead.call("task.done", { key: bare });
    expect((await visitor.call("task.pause", { project })).paused).toBe(true);
    const edit = { key: bare, title: "late", expected_revision: 1 };
    await expect(visitor.call("task.edit", edit)).rejects.toMatchObject({
      code: "conflict",
      details: { task: { key, state: "done" } },
    });
  });

  test("the largest leases fit in a reply, even as many as a worker asks for at once", async () => {
    const { project, there } = await shared(0);
    const wide = (chars) => "\u{1F68C}".repeat(chars);
    const blockers = Array.from({ length: 1_000 }, () => ({ title: wide(200), backlog: true }));
    const keys = (await lead.call("task.add-many", { project, tasks: blockers })).map((t) => t.key);
    await Promise.all(keys.map((key) => lead.call("task.move", { key, state: "cancelled" })));
    const payload = "界".repeat(31_990);
    const acceptance = Array(20).fill("\u0001".repeat(1_000));
    const large = { project, title: wide(200), description: "\u0001".repeat(20_000), acceptance };
    const first = { ...large, payload, signal: "go", blocked_by: keys };
    const { key } = await lead.call("task.add", first);
    await lead.call("task.signal", { key, name: "go", payload });
    const next = async () => (await visitor.call("task.next", { project: there })).claimed;
    const claimed = await next();
    expect(claimed).toMatchObject({ payload, inputs: { length: 1_000 } });
    expect(claimed.inputs.at(-1)).toMatchObject({ title: null, omitted: true });

    const handIn = (leases, next) => {
      const tasks = leases.map(({ key }) => ({ key }));
      return visitor.call("task.done-many", { project: there, tasks, next });
    };
    await lead.call("task.add-many", { project, tasks: Array(15).fill({ title: "small" }) });
    const small = await Promise.all(Array.from({ length: 15 }, next));
    for (let i = 0; i < 16; i++) await lead.call("task.add", { ...large, payload });
    const many = await handIn([claimed, ...small], true);
    expect(many.claimed.map((lease) => lease.payload === payload)).toEqual(Array(16).fill(true));
    await handIn(many.claimed, false);
  });

  test("a project that is not shared cannot be told from one that does not exist", async () => {
    const { there } = await shared();
    await lead.call("task.project.add", { project: "SECRET" });
    await lead.call("task.add", { project: "SECRET", title: "hidden" });
    await lead.as("keeper").call("task.take", { key: "SECRET-1" });
    const asks = (project: string) => [
      visitor.call("task.list", { project: `${project}@home` }),
      visitor.call("task.list", { project: there, after: `${project}-1@home` }),
      visitor.call("task.show", { key: `${project}-1@home` }),
      visitor.call("task.next", { project: `${project}@home` }),
      visitor.call("lease", { resource: `task:${project}-1@home` }),
      visitor.call("release", { resource: `task:${project}-1@home`, force: true, reason: "x" }),
    ];
    for (const project of ["SECRET", "ABSENT"]) {
      const absence = `there is no project ${project}@home`;
      await Promise.all(asks(project).map((ask) => refused(ask, "not_found", absence)));
    }
    const found = await visitor.call("task.search", { project: there, query: "hidden" });
    expect(found.tasks).toEqual([]);
  });

  test("a poll is answered as soon as another server adds a task", async () => {
    const { project, there, key } = await shared(0);
    const polled = visitor.call("task.next", { project: there, poll: true });
    await visitor.call("task.list", { project: there });
    await lead.call("task.add", { project, title: "work" });
    expect((await polled).claimed?.key).toBe(key);
    await visitor.call("task.done", { key });
  });
});

describe("a lease is a shared claim", () => {
  test("a waiter is woken with a task, and told of its loss, by its own bus", async () => {
    const { project, there, key } = await shared(0);
    const [waiter, boss] = [visitor.as("waiter"), lead.as("boss")];
    expect((await waiter.call("task.next", { project: there, wait: true })).waiting).toBe(1);
    await lead.call("task.add", { project, title: "work", requires: ["arm"] });
    await waiter.call("task.capabilities", { capabilities: ["arm"] });
    expect(await notices(waiter)).toEqual([
      expect.stringMatching(`claim from bus\\b[^@].*GRANTED.*task done ${key}`),
    ]);
    // The notice outlasts the absence of its server, and a crash of the relay.
    await whileCutOff(async () => {
      await boss.call("task.assign", { key, to: "boss" });
      await relay.stop("SIGKILL");
      await relay.start();
    });
    const [loss, ...more] = await notices(waiter);
    expect(loss).toMatch(new RegExp(`from bus\\b[^@].*resource=task:${key}.*FORCED: boss`));
    expect([loss.includes("peer"), more, await held(waiter)]).toEqual([false, [], []]);
  });

  test("it is in claims --mine and in the reminder, and stands in the way of a new name", async () => {
    const { there, key } = await shared();
    const { agent, fire } = await startAgent(visitor);
    const { token } = (await agent.call("task.next", { project: there })).claimed;
    await agent.call("task.next", { project: there, wait: true });
    expect(await agent.request("claims", { mine: true })).toMatchObject({
      result: [{ key: `task:${key}`, token, shared: true }],
      notes: [expect.stringContaining(`wait for a task of ${there}`)],
    });
    expect((await fire("start", "compact")).notice).toMatch(
      new RegExp(`holds: task:${key} until .*waits for: task:${there} until`, "s"),
    );
    await refused(agent.call("thread.name", { thread: "other" }), "conflict", "not renamed");
    await agent.call("task.unwait", { project: there });
    await agent.call("task.done", { key });
    await agent.call("thread.name", { thread: "other" });
  });

  test("it and a plain claim of the same name never hide each other", async () => {
    const { project, bare, key } = await local();
    const [resource, rival] = [`task:${bare}`, visitor.as("rival")];
    const ask = (flags = {}) => lead.request("lease", { resource, ...flags });
    const holder = (holder_thread) => ({ result: { held: true, claim: { holder_thread } } });
    await rival.call("join", { description: "knows no such board" });
    await rival.call("claim", { resource, reason: "a ticket", shared: true });
    expect(await ask({ shared: true })).toMatchObject(holder("rival"));
    await expect.poll(ask).toMatchObject(holder("rival"));

    const plain = expect.stringContaining("rival@away has a plain shared claim");
    expect((await lead.request("task.take", { key: bare })).notes).toEqual([plain]);
    expect(await ask()).toMatchObject({ ...holder("w"), notes: [plain] });
    const leased = expect.stringContaining("w has the lease");
    expect(await ask({ shared: true })).toMatchObject({ ...holder("rival"), notes: [leased] });
    await relay.stop("SIGKILL");
    expect(await ask({ shared: true })).toMatchObject({ error: { code: "blind" } });
    await relay.start();
    await bothConnected();

    // Now the name is that of a task on both servers.
    await lead.call("task.share", { project });
    await visitor.call("task.show", { key });
    expect((await rival.call("heartbeat", { resource })).claim.reason).toBe("a ticket");
    await lead.call("task.done", { key });
    expect(await ask()).toMatchObject(holder("rival"));
    await rival.call("release", { resource });
    expect(await ask({ shared: true })).toMatchObject({ result: { held: false } });
    await refused(rival.call("claim", { resource, reason: "x", shared: true }), "invalid", "take");
  });

  test("one that is passed on reaches a server that was away, once", async () => {
    const { there, key, show } = await shared();
    const heir = visitor.as("heir");
    await heir.call("join", { description: "takes over" });
    await lead.call("join", { description: "hands over" });
    await lead.call("task.take", { key });
    const handoff = { key, to: "heir@away", done: "half", next: "the rest" };
    await whileCutOff(() => lead.call("task.pass", handoff));
    const { token } = (await show()).lease;
    expect([await held(lead), await held(heir)]).toMatchObject([[], [{ token, pickup: true }]]);
    expect((await notices(heir)).sort()).toEqual([
      expect.stringContaining("GRANTED"),
      expect.stringContaining("the rest"),
    ]);
    // Between two threads of one server, too.
    await heir.call("task.pass", { ...handoff, to: "w" });
    expect([await held(heir), await held(visitor)]).toMatchObject([[], [{ key: `task:${key}` }]]);
    await visitor.call("task.done", { key });
    await visitor.call("recv");
    expect((await visitor.call("task.list", { project: there })).tasks).toEqual([]);
  });

  test("archiving a thread, or unsharing, ends its leases and waits", async () => {
    const { project, there, show, waiting } = await shared();
    const short = visitor.as("short");
    await short.call("task.next", { project: there });
    await short.call("task.next", { project: there, wait: true });
    await visitor.call("thread.archive", { thread: "short" });
    await expect.poll(show).toMatchObject({ state: "ready", failures: 0 });
    expect(await waiting()).toEqual([]);
    await visitor.call("task.next", { project: there });
    expect((await lead.call("task.unshare", { project })).counts).toMatchObject({ ready: 1 });
    expect(await notices(visitor)).toEqual([expect.stringContaining("no longer shared")]);
  });

  test("an agent's exit ends its leases and waits, on the sharer and on another server", async () => {
    for (const client of [lead, visitor]) {
      const { there, show, waiting } = await shared();
      const { agent, fire } = await startAgent(client);
      await agent.call("task.next", { project: there });
      expect((await agent.call("task.next", { project: there, wait: true })).waiting).toBe(1);
      await fire("end");
      await expect
        .poll(show)
        .toMatchObject({ state: "ready", reason: expect.stringContaining("exited") });
      expect(await waiting()).toEqual([]);
    }
  });

  test("an exit frees an assignment, also one that the relay missed before a crash", async () => {
    const { project, there, show } = await shared();
    const [idle, busy] = [await startAgent(visitor), await startAgent(visitor)];
    await busy.agent.call("task.next", { project: there });
    const assigneeOf = async ({ key }) => (await lead.call("task.show", { key })).assignee;
    const [first, second] = await visitor.as("planner").call("task.add-many", {
      project,
      tasks: [idle, busy].map(({ thread }) => ({ title: "yours", assignee: thread })),
    });
    await idle.fire("end");
    await expect.poll(() => assigneeOf(first)).toBeNull();
    await whileCutOff(async () => {
      await busy.fire("end");
      await away.crash();
    });
    await expect.poll(() => assigneeOf(second)).toBeNull();
    expect(await show()).toMatchObject({ state: "ready", failures: 0 });
  });
});

describe("lost answers", () => {
  test("a lease or a wait whose reply was lost is rc 69, and is withdrawn at no cost", async () => {
    const { there, show, waiting } = await shared();
    await visitor.call("task.list", { project: there });
    const next = () => visitor.request("task.next", { project: there, wait: true });
    const answers = await withReplyLost(
      () => Promise.all([next(), next()]),
      async () => (await waiting()).length,
    );
    const error = { message: expect.stringContaining("You hold no new lease") };
    expect(answers).toMatchObject(Array(2).fill({ exit_code: 69, error }));
    await expect.poll(show).toMatchObject({ state: "ready", failures: 0 });
    expect([await waiting(), await held(visitor)]).toEqual([[], []]);
  });

  test("a lease or a wait that was answered outlasts a crash of its server", async () => {
    const { there, key, show, waiting } = await shared();
    const { answer } = await visitor.exchange("task.next", { project: there });
    await visitor.exchange("task.next", { project: there, wait: true });
    await away.crash();
    await bothConnected();
    await visitor.call("heartbeat", { resource: `task:${key}` });
    expect((await show()).lease?.token).toBe(answer.result.claimed.token);
    expect(await waiting()).toEqual(["w@away"]);
    await visitor.call("task.unwait", { project: there });
    await visitor.call("task.done", { key });
  });

  test("a shorter ttl counts here before the relay can have it", async () => {
    const { key, show } = await shared();
    const hasty = visitor.as("hasty");
    const { expires } = (await hasty.call("task.take", { key, ttl: "20h" })).claimed;
    await whileCutOff(async () => {});
    proxy.set("deaf");
    const renewal = hasty.request("task.take", { key, ttl: "1h" });
    await expect.poll(async () => (await show()).lease.expires).not.toBe(expires);
    const [{ expires_ts }] = await held(hasty);
    expect(expires_ts <= (await show()).lease.expires).toBe(true);
    proxy.set("none");
    await renewal;
    await bothConnected();
  });

  test("a repeat under one idempotency key is made once, also after a crash", async () => {
    const { project, there } = await shared(0);
    await visitor.call("task.list", { project: there });
    const tasks = async () => (await lead.call("task.list", { project })).tasks;
    const add = (...more) => away.bus("task", "add", there, "--title", "once", ...more);
    const { code, stderr } = await withReplyLost(add, async () => (await tasks()).length);
    const [flag, key] = /--idempotency-key \S+/.exec(stderr)[0].split(" ");
    expect(code).toBe(69);
    await away.crash();
    expect((await succeed(add(flag, key))).stdout).toBe(`${project}-1@home\n`);
    expect((await add(flag, key, "--backlog")).stderr).toContain("for something else");
    expect(await tasks()).toHaveLength(1);
  });

  test("a result whose reply was lost counts, is no loss, and leaves no next lease", async () => {
    const { project, key, show } = await shared(2);
    const doer = visitor.as("doer");
    await doer.call("task.take", { key });
    const done = () => doer.request("task.done", { key, next: true, idempotency_key: "k" });
    const first = await withReplyLost(done, async () => (await show()).state === "done");
    expect(first.exit_code).toBe(69);
    expect(await done()).toMatchObject({ result: { state: "done", claimed: null } });
    expect([await held(doer), await doer.call("recv")]).toEqual([[], []]);
    expect((await lead.call("task.list", { project })).tasks).toMatchObject([{ state: "ready" }]);
  });

  test("a replayed lease is refused once it has ended", async () => {
    const { there, key } = await shared();
    const next = () => visitor.call("task.next", { project: there, idempotency_key: "n" });
    expect(await next()).toEqual(await next());
    await visitor.call("task.done", { key });
    await refused(next(), "not_held", "choose a new key");
  });

  test("a restored server gives up its own leases, and no other's", async () => {
    const { project, there, key, show } = await shared(2);
    await visitor.call("task.next", { project: there });
    const second = (await lead.call("task.next", { project })).claimed;
    const backup = `${world.dir}/home.backup`;
    await succeed(home.bus("server", "backup", backup));
    await home.stop();
    await succeed(home.bus("server", "restore", backup));
    await bothConnected();
    expect([await held(lead), (await show()).lease.holder]).toEqual([[], "w@away"]);
    // As with any shared claim, the home that was replaced may still count on it.
    await refused(lead.call("task.done", { key: second.key }), "not_held", "w@home~");
    await lead.call("release", { resource: `task:${second.key}`, force: true, reason: "restored" });
    const freed = await lead.call("task.show", { key: second.key });
    expect(freed).toMatchObject({ state: "ready", failures: 0 });
    await visitor.call("task.done", { key });
  });
});

describe("a worker", () => {
  /** Starts a worker whose first run lasts until `finish`, or until it is aborted. */
  async function startWorker(client: Client, project: string) {
    const [started, finished] = [deferred<void>(), deferred<void>()];
    const seen = { errors: [], done: [] };
    const handler = (_task, { signal }) => {
      started.resolve();
      return Promise.race([finished.promise, once(signal, "abort")]);
    };
    const onError = (error) => seen.errors.push(error);
    const worker = client.work(project, handler, { onError, onDone: (t) => seen.done.push(t.key) });
    await started.promise;
    return { worker, seen, finish: finished.resolve };
  }

  test("aborts a run whose lease has passed to another run of its thread", async () => {
    const { there, key, show } = await shared();
    const { worker, seen } = await startWorker(visitor, there);
    const stopped = worker.stop();
    await visitor.call("task.release", { key });
    const { token } = (await visitor.call("task.take", { key })).claimed;
    await stopped;
    expect(seen.errors).toMatchObject([{ code: "not_held" }]);
    expect((await show()).lease.token).toBe(token);
  });

  test("reports a result as done when only its reply was lost", async () => {
    const { there, key, show } = await shared();
    const { worker, seen, finish } = await startWorker(visitor, there);
    await withReplyLost(
      async () => finish(),
      async () => (await show()).state === "done",
    );
    await worker.stop();
    expect(seen.done).toEqual([key]);
  });

  test("keeps its lease while the project is shared, and taken back", async () => {
    const { project, bare, show } = await local();
    const resource = `task:${bare}`;
    const { worker, seen, finish } = await startWorker(lead, project);
    const { token } = (await show()).lease;
    const watched = lead.call("watch", { resource, token }).then(async () => (await show()).state);
    for (const verb of ["task.share", "task.unshare"]) {
      await lead.call(verb, { project });
      expect((await lead.call("heartbeat", { resource })).claim.token).toBe(token);
    }
    finish();
    expect(await watched).toBe("done");
    await worker.stop();
    expect(seen).toEqual({ errors: [], done: [bare] });
  });
});

test("the board goes on without its sharer, and is rc 69 without the relay", async () => {
  const { project, key } = await shared();
  await home.stop();
  const bus = away.as("last");
  await succeed(bus("task", "next", project));
  await succeed(bus("heartbeat", `task:${key}`));
  await succeed(bus("task", "done", key));
  await relay.stop();
  await expect.poll(() => stateOf(visitor)).toBe("down");
  expect(await bus("task", "next", project)).toMatchObject({
    code: 69,
    stderr: expect.stringMatching(/the relay at .*Nothing was done/),
  });
});
