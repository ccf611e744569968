import { beforeAll, describe, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import type { RelayProcess } from "../support/world.ts";
import { ROUTES, type Run } from "./routes.ts";

const world = worldForFile();
let relay: RelayProcess;
beforeAll(async () => {
  relay = await world.relay();
});

const refused = (code: string, text = "", exit_code = 1) => ({
  ok: false,
  exit_code,
  error: { code, message: expect.stringContaining(text) },
});

describe.each(Object.entries(ROUTES))("by %s", (name, route) => {
  const machine = world.machine(name);
  let a: Run;
  let b: Run;
  beforeAll(async () => {
    const as = await route(machine);
    [a, b] = await Promise.all([as("a"), as("b")]);
    await Promise.all([a("claims"), b("claims")]);
  });

  test("a claim is held, waited for and handed on", async () => {
    const merge = { resource: "pr:acme/api#27", reason: "merge" };
    const { resource } = merge;
    const first = await a("claim", merge);
    expect(first).toMatchObject({ ok: true, exit_code: 0, result: { result: "held" } });
    expect(await b("claim", { ...merge, wait: true })).toMatchObject({
      ok: true,
      exit_code: 75,
      result: { result: "waiting", position: 1, blocker: { address: "a" } },
    });
    expect(await a("heartbeat", { resource })).toMatchObject({
      exit_code: 75,
      result: { result: "contended" },
    });
    expect((await a("release", { resource })).result.granted_to).toEqual(["b"]);
    expect(await a("release", { resource })).toMatchObject(refused("not_held", "b does"));
    const { result } = await b("check", { resource });
    expect(result.held).toBe(true);
    expect(result.claim.token).toBeGreaterThan(first.result.claim.token);
  });

  test("a question arrives as typed, once, and its ack closes it", async () => {
    const ask = "`rm -rf` or $(id)? 'both' \"é😀\"";
    const question = { kind: "question", to: "b", ref: "task:X-1", fields: { ask } };
    const [{ seq }] = (await a("send", { ...question, body: "one\ntwo" })).result;
    const { result: messages } = await b("recv", { wait: "5s" });
    expect(messages.at(-1)).toMatchObject({
      seq,
      from_thread: "a",
      fields: JSON.stringify({ ask }),
      body: "one\ntwo",
    });
    expect((await b("recv")).result).toEqual([]);
    expect((await a("unanswered", { minutes: 0 })).result).toHaveLength(1);
    await b("ack", { ack_of: seq, answer: "neither" });
    expect((await a("log", { kind: "question" })).result).toMatchObject([{ state: "answered" }]);
  });

  test("a repeat under a key changes nothing, and other content is refused", async () => {
    const note = { to: "b", ref: "once", body: "hello", idempotency_key: "k1" };
    const first = await a("note", note);
    expect(first.replayed).toBeUndefined();
    expect(await a("note", note)).toMatchObject({ replayed: true, result: first.result });
    expect(await a("note", { ...note, body: "other" })).toMatchObject(refused("conflict", "k1"));
    expect((await a("log", { ref: "once" })).result).toHaveLength(1);
  });

  test("bad input is refused by name", async () => {
    const claim = { resource: "lock:x", reason: "r" };
    expect(await a("claim", { ...claim, colour: "red" })).toMatchObject(
      refused("invalid", "colour"),
    );
    expect(await a("claim", { ...claim, ttl: "9h" })).toMatchObject(refused("invalid", "9h"));
    expect(await a("note", { to: "nobody", body: "x" })).toMatchObject(refused("unknown_address"));
  });

  test("a published event is listed", async () => {
    await a("publish", { type: "build.finished", payload: { passed: true } });
    expect((await b("events", { type: "build" })).result.entries).toMatchObject([
      { envelope: { type: "build.finished", payload: { passed: true } } },
    ]);
  });

  test("a task is added, leased and done, each once", async () => {
    await machine.bus("task", "project", "add", "AG");
    for (const title of ["first", "second"]) await a("task.add", { project: "AG", title });
    const next = { project: "AG", idempotency_key: "next" };
    const { result } = await b("task.next", next);
    expect(result.claimed).toMatchObject({ key: "AG-1", title: "first" });
    expect(await b("task.next", next)).toMatchObject({ replayed: true, result });
    await b("task.done", { key: "AG-1", result: { rows: 7 } });
    expect((await a("task.list", { project: "AG" })).result.tasks).toMatchObject([
      { key: "AG-2", state: "ready" },
    ]);
  });

  test("a shared claim is settled by the relay, once", async () => {
    await machine.connect(relay);
    const claim = { resource: `lock:${name}`, reason: "r", shared: true, idempotency_key: "k2" };
    expect(await a("claim", claim)).toMatchObject(refused("not_joined"));
    const merge = { resource: `pr:acme/${name.replace(/\W/g, "")}#1`, reason: "r" };
    // Models fill in every flag, so one that is false must not make a claim local.
    expect((await a("claim", { ...merge, shared: false })).result.shared).toBe(true);
    expect((await a("release", { resource: merge.resource })).result.shared).toBe(true);
    expect((await a("claim", { ...merge, local: true })).result.shared).toBe(false);
    await a("join", { description: "tests" });
    const { result } = await a("claim", claim);
    expect(result.claim).toMatchObject({ holder_thread: "a", holder_server: name });
    expect(await a("claim", claim)).toMatchObject({ replayed: true, result });
    await a("release", { resource: claim.resource });
    expect(await a("claim", claim)).toMatchObject(refused("not_held"));
  });
});
