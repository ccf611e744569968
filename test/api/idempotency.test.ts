import { afterAll, describe, expect, test } from "vitest";
import { LocalServer } from "../../local-server/server.ts";
import { DAY } from "../../packages/base/core/duration.ts";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { systemClock } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import { worldForFile } from "../support/lifetime.ts";
import { kill } from "../support/processes.ts";
import { startProxy } from "../support/proxy.ts";
import { finished } from "../support/world.ts";
import { clientOf, twoServers } from "./support.ts";

const world = worldForFile();

/** A server in this process. `commits` has the rows of each table as of each commit. */
function serve(host?: object) {
  const time = { skipped: 0 };
  const commits: { messages: number; keys: number }[] = [];
  const count = (table: string) => db.prepare(`SELECT count(*) FROM ${table}`).pluck().get();
  const soon = (run: () => void) =>
    setImmediate(() => {
      run();
      commits.push({ messages: count("messages"), keys: count("first_answers") });
    });
  const db = openDatabase(":memory:");
  // No timer fires, so no wait runs out however slowly this runs.
  const clock = {
    ...systemClock,
    wall: () => Date.now() + time.skipped,
    uptime: () => systemClock.uptime() + time.skipped,
    soon,
    after: () => ignore,
  };
  const log = { info: ignore, warn: ignore, error: ignore };
  const server = new LocalServer({ db, clock, log, identity: {}, dial: ignore, host });
  afterAll(() => server.close());
  const call = (thread: string, op: string, input: object, signal = new AbortController().signal) =>
    server.call(op, input, { thread, program: "bus", files: null, signal: () => signal });
  const answer = async (...args) => (await call(...args)).answer;
  return { db, time, commits, count, call, answer };
}

const note = { to: "a", body: "hello", idempotency_key: "k" };

describe("in one server", () => {
  test("repeats that overlap run once", async () => {
    const { answer, count } = serve();
    const answers = await Promise.all(Array.from({ length: 50 }, () => answer("a", "note", note)));
    expect(answers.filter(({ replayed }) => !replayed)).toHaveLength(1);
    expect(new Set(answers.map(({ result }) => result[0].seq))).toEqual(new Set([1]));
    expect(count("messages")).toBe(1);
  });

  test.each([
    ["alone", undefined],
    [
      "under a host that is slow to deliver",
      {
        program: "bb bus",
        lookUp: async () => "active",
        deliver: () => new Promise((resolve) => setTimeout(resolve, 20, "sent")),
      },
    ],
  ])("no commit has a message without its key, %s", async (_name, host) => {
    const { answer, commits } = serve(host);
    await answer("a", "claims", {});
    const input = { ...note, to: host ? "b" : "a" };
    expect((await answer("a", "note", input)).result).toMatchObject([{ result: "sent" }]);
    expect(commits.at(-1)).toEqual({ messages: 1, keys: 1 });
    expect(commits.filter(({ messages, keys }) => messages !== keys)).toEqual([]);
    expect((await answer("a", "note", input)).result).toMatchObject([{ result: "sent" }]);
  });

  test("a key is its thread's own, and the order of fields is no content", async () => {
    const { answer } = serve();
    const send = (fields) => ({
      kind: "handoff",
      to: "a",
      ref: "pr:1",
      fields,
      idempotency_key: "k",
    });
    await answer("a", "send", send({ done: "x", next: "y" }));
    expect((await answer("a", "send", send({ next: "y", done: "x" }))).replayed).toBe(true);
    expect((await answer("a", "note", note)).error.code).toBe("conflict");
    expect((await answer("b", "note", note)).result).toMatchObject([{ seq: 2 }]);
  });

  test("a key lasts 24 hours, and is then dropped", async () => {
    const { answer, time, count } = serve();
    await answer("a", "note", note);
    await answer("a", "note", { ...note, idempotency_key: "other" });
    time.skipped = DAY - 60_000;
    expect((await answer("a", "note", note)).replayed).toBe(true);
    time.skipped = DAY + 1;
    expect((await answer("a", "note", note)).replayed).toBeUndefined();
    expect(count("first_answers")).toBe(1);
  });

  test("recv under a key gives the same messages again, once they were written out", async () => {
    const { answer, call } = serve();
    const recv = { wait: "1m", idempotency_key: "r" };
    expect((await answer("a", "recv", recv, AbortSignal.abort())).result).toEqual([]);
    await answer("a", "note", note);
    (await call("a", "recv", recv)).handover.abandoned();
    const first = await call("a", "recv", recv);
    expect(first.answer.replayed).toBeUndefined();
    await first.handover.written();
    expect(await answer("a", "recv", recv)).toMatchObject({ replayed: true, result: [{ seq: 1 }] });
    expect((await answer("a", "recv", {})).result).toEqual([]);
  });

  test("a lease is stored with its key, and waits for the repeat of a caller who missed it", async () => {
    const { answer, call, count } = serve();
    await answer("a", "task.project.add", { project: "AG" });
    await answer("a", "task.add-many", { project: "AG", tasks: [{ title: "1" }, { title: "2" }] });
    await (await call("a", "task.next", { project: "AG" })).handover.written();
    const done = { key: "AG-1", next: true, idempotency_key: "k" };
    const first = await call("a", "task.done", done);
    expect([first.handover, count("first_answers")]).toEqual([undefined, 1]);
    expect(await answer("a", "task.done", done)).toMatchObject({ result: first.answer.result });
    expect((await answer("a", "check", { resource: "task:AG-2" })).result.held).toBe(true);
  });

  test.each([
    ["released", (answer) => answer("a", "release", { resource: "lock:x" })],
    [
      "forced",
      (answer) => answer("b", "release", { resource: "lock:x", force: true, reason: "r" }),
    ],
    ["expired", (_answer, time) => Object.assign(time, { skipped: DAY / 2 })],
  ])("a repeat does not say held of a claim that was %s", async (_how, end) => {
    const { answer, time } = serve();
    const claim = { resource: "lock:x", reason: "r" };
    const repeats = () =>
      Promise.all([
        answer("a", "claim", { ...claim, idempotency_key: "c" }),
        answer("a", "heartbeat", { resource: "lock:x", idempotency_key: "h" }),
      ]);
    await repeats();
    const held = { exit_code: 0, replayed: true, result: { result: "held" } };
    expect(await repeats()).toMatchObject([held, held]);
    await end(answer, time);
    const refused = { error: { code: "not_held", message: expect.stringContaining("new key") } };
    expect(await repeats()).toMatchObject([refused, refused]);
    // Another holding is not the one that the answer is about.
    await answer("a", "claim", claim);
    expect(await repeats()).toMatchObject([refused, refused]);
  });

  test("a repeat hands out no lease that has ended", async () => {
    const { answer } = serve();
    await answer("a", "task.project.add", { project: "AG" });
    await answer("a", "task.add-many", { project: "AG", tasks: [{ title: "1" }, { title: "2" }] });
    const next = () => answer("a", "task.next", { project: "AG", idempotency_key: "n" });
    const done = () => answer("a", "task.done", { key: "AG-1", next: true, idempotency_key: "d" });
    await next();
    expect(await next()).toMatchObject({ replayed: true, result: { claimed: { key: "AG-1" } } });
    await done();
    expect(await next()).toMatchObject({ error: { code: "not_held" } });
    await answer("a", "task.release", { key: "AG-2" });
    expect(await done()).toMatchObject({ replayed: true, result: { key: "AG-1", claimed: null } });
  });

  test("a new API key is not stored with its answer", async () => {
    const { answer, db } = serve();
    const input = { thread: "ci", idempotency_key: "k" };
    const { result } = await answer("a", "key.create", input);
    expect((await answer("a", "key.create", input)).result).toEqual({ ...result, key: null });
    expect(db.serialize().includes(result.key)).toBe(false);
  });

  test("data that is nested too deeply is refused, and fails no other call", async () => {
    const { answer } = serve();
    await answer("a", "task.project.add", { project: "AG" });
    const payload = JSON.parse(`${"[".repeat(9_000)}${"]".repeat(9_000)}`);
    const [other, deep] = await Promise.all([
      answer("b", "claim", { resource: "lock:x", reason: "test" }),
      answer("a", "task.add", { project: "AG", title: "t", payload, idempotency_key: "k" }),
    ]);
    expect([other.ok, deep.error.message]).toEqual([true, expect.stringContaining("nested")]);
  });

  test.each(["", "é", "x".repeat(256), 7])("the key %j is refused", async (idempotency_key) => {
    const { error } = await serve().answer("a", "note", { ...note, idempotency_key });
    expect(error.message).toContain("the idempotency key is not valid");
  });
});

test("keyed calls happen once though the server is killed among them", async () => {
  const machine = world.machine();
  const bus = await clientOf(machine, "a");
  const { pid } = await bus.call("status");
  const lane = async (id: number) => {
    for (let i = 0; i < 20; i++) {
      const sent = bus.call("note", { to: "a", body: `${id} ${i}`, idempotency_key: `${id} ${i}` });
      if (id === 7 && i === 10) setImmediate(() => process.kill(pid, "SIGKILL"));
      await sent;
    }
  };
  await Promise.all(Array.from({ length: 16 }, (_, id) => lane(id)));
  const bodies = (await bus.call("log", { n: 1000 })).map(({ body }) => body);
  expect((await bus.call("status")).pid).not.toBe(pid);
  expect([bodies.length, new Set(bodies).size]).toEqual([320, 320]);
});

test("rc 69 is not replayed, and a crossed send whose reply was lost arrives once", async () => {
  const { proxy, here, a, b } = await twoServers(world, "here", "there");
  for (const bus of [a, b]) await bus.call("join", { description: "tests" });
  const crossed = { ...note, to: "b@there" };

  proxy.set("deaf");
  const unsure = a.request("note", crossed);
  expect(await b.call("recv", { wait: "30s" })).toHaveLength(1);
  proxy.set("cut");
  expect((await unsure).exit_code).toBe(69);
  proxy.set("none");
  await expect.poll(() => here.relayState()).toBe("connected");
  const second = await a.request("note", crossed);
  expect([second.ok, second.replayed]).toEqual([true, undefined]);
  expect(await a.request("note", crossed)).toMatchObject({ replayed: true, result: second.result });
  await a.call("note", { ...crossed, body: "last", idempotency_key: "next" });
  expect(await b.call("recv", { wait: "30s" })).toMatchObject([{ body: "last" }]);
});

test.each([
  ["release", { resource: "lock:x", shared: true }, { result: "released" }],
  ["leave", {}, { left: true, released: 1 }],
])(
  "a shared %s keeps its key through a crash before the relay answers",
  async (op, input, result) => {
    const relay = await world.relay();
    const proxy = await startProxy(relay.port);
    world.onClose(() => proxy.close());
    const machine = await world.machine(op).connect(relay, proxy.url);
    const bus = await clientOf(machine, "a");
    await bus.call("join", { description: "tests" });
    await bus.call("claim", { resource: "lock:x", reason: "test", shared: true });
    const { pid } = await bus.call("status");
    proxy.set("deaf");
    const answer = bus.request(op, { ...input, idempotency_key: "k" });
    await expect.poll(async () => (await bus.call("status")).counts.shared_claims).toBe(0);
    await kill(pid);
    expect(await answer).toMatchObject({ replayed: true, result });
  },
);

test("bus call reads stdin as people save it, and refuses what is no command", async () => {
  const { env } = world.machine();
  const call = (input: string | Buffer) => {
    const child = world.spawn(["call"], env);
    child.stdin.on("error", ignore).end(input);
    return finished(child);
  };
  expect((await call('\uFEFF{\r\n"op": "claims"\r\n}\r\n')).json).toMatchObject({
    ok: true,
    result: [],
  });
  for (const [input, why] of [
    ["", "not JSON"],
    ["[1]", "must be an object with an op"],
    ['{"op":"constructor"}', "not an operation"],
    [Buffer.from([0xff, 0xfe]), "not UTF-8"],
    [" ".repeat(2 ** 20 + 1), "past the limit"],
  ]) {
    const { code, json } = await call(input);
    expect([code, json.ok, json.error.message]).toEqual([1, false, expect.stringContaining(why)]);
  }
});
