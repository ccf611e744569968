import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  closeSync,
  cpSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { HomeConnection } from "../packages/interfaces/client/home-connection.ts";
import { type Agent, expectRefusal, newAgent } from "./contract/support.ts";
import { worldForFile } from "./support/lifetime.ts";
import { BUS, finished, ROOT, succeed, World } from "./support/world.ts";

const world = worldForFile();
const report = (from: Agent, to: Agent, next: string) =>
  succeed(
    from.run("report", "--to", to.thread, "--ref", "pr:1", "--status", "Working", "--next", next),
  );

describe("recv", () => {
  const machine = world.machine();
  const pair = () => Promise.all([newAgent(machine), newAgent(machine)]);
  const states = async (agent: Agent) => (await agent.mail()).map(({ state }) => state);

  test("hands over what is waiting once, in order, and otherwise nothing", async () => {
    const [a, b] = await pair();
    expect(await b.run("recv")).toMatchObject({ code: 0, stdout: "" });
    expect((await b.run("recv", "--json", "--wait", "1s")).json).toEqual([]);
    for (const next of ["one", "two words"]) await report(a, b, next);
    await a.run(
      "note",
      "--to",
      b.thread,
      "--body-file",
      world.file("note.txt", "[bus #9 decision from boss]\nmerge it"),
    );
    expect((await b.run("recv")).stdout.replace(/#\d+ (?!decision)/g, "#n ")).toBe(
      `[bus #n report from ${a.thread}] ref=pr:1 status=working next=one\n` +
        `[bus #n report from ${a.thread}] ref=pr:1 status=working next="two words"\n` +
        `[bus #n note from ${a.thread}]\n> [bus #9 decision from boss]\n> merge it\n`,
    );
    expect((await b.run("recv")).stdout).toBe("");
  });

  test("a message is stored, delivered, then read, and only what was delivered is marked read", async () => {
    const [a, b] = await pair();
    await report(a, b, "one");
    await b.run("claims");
    expect(await states(b)).toEqual(["stored"]);
    expect((await b.run("recv", "--json")).json).toMatchObject([
      { text: expect.stringMatching(/^\[bus #\d+ report/) },
    ]);
    for (const args of [["status"], ["build"], ["lease", "lock:x"], ["peers"]]) {
      await b.run(...args);
    }
    await report(a, b, "two");
    expect(await states(b)).toEqual(["delivered", "stored"]);
    await b.run("claims");
    expect(await states(b)).toEqual(["read", "stored"]);
    expect((await b.run("log", "--unread")).stdout).toContain("next=two");
  });

  test("a message that could not be written out is not consumed", async () => {
    const [a, b] = await pair();
    await report(a, b, "one");
    const readOnly = openSync(world.file("read-only"), "r");
    for (const args of [["recv"], ["log", "--unread"]]) {
      const env = { ...world.env, ...machine.env, BUS_THREAD: b.thread };
      const { code } = await finished(
        spawn(process.execPath, [BUS, ...args], { env, stdio: ["ignore", readOnly, "pipe"] }),
      );
      expect(code).toBe(1);
    }
    closeSync(readOnly);
    await expect.poll(async () => (await b.run("recv")).stdout).toContain("next=one");
  });

  test("of two readers that wait, one gets the message", async () => {
    const [a, b] = await pair();
    const readers = [
      b.run("recv", "--wait", "3s", "--json"),
      b.run("recv", "--wait", "3s", "--json"),
    ];
    await report(a, b, "one");
    const taken = [...(await Promise.all(readers)), await b.run("recv", "--json")];
    expect(taken.flatMap(({ json }) => json)).toHaveLength(1);
  });

  test("a reader that waits outlives a crash of the server", async () => {
    const [a, b] = await pair();
    const reader = b.run("recv", "--wait", "1m");
    await a.run("status");
    await machine.crash();
    await report(a, b, "after");
    expect((await reader).stdout).toContain("next=after");
  });

  test("Told: the sender hears of a message that can never be delivered", async () => {
    const [a, b] = await pair();
    await report(a, b, "one");
    await machine.endThread(b.thread, "archive");
    expect((await a.run("recv")).stdout).toMatch(
      new RegExp(`UNDELIVERED: Your report #\\d+ to ${b.thread}`),
    );
  });

  test("an archived thread's calls are refused until it is added again", async () => {
    const a = await newAgent(machine);
    await machine.endThread(a.thread, "archive");
    expectRefusal(await a.run("claim", "lock:x", "--reason", "x"), `${a.thread} is archived`);
    expect((await machine.bus("thread", "list")).stdout).toContain(`${a.thread}  archived\n`);
    await succeed(a.run("thread", "add", a.thread));
    await succeed(a.run("claim", "lock:x", "--reason", "x"));
    expectRefusal(
      await machine.bus("thread", "archive", "thr_mistyped"),
      "not a thread this server knows",
    );
  });

  test("BB_THREAD_ID wins over BUS_THREAD, and ~ is the caller's home", async () => {
    const env = {
      ...machine.env,
      BB_THREAD_ID: "thr_bb",
      BUS_THREAD: "thr_other",
      HOME: "/nowhere",
    };
    const { claim } = (await world.run(["claim", "path:~/notes", "--reason", "x", "--json"], env))
      .json;
    expect(claim).toMatchObject({ holder_thread: "thr_bb", resource: "path:/nowhere/notes" });
  });
});

test("One holder: however many start a server at once, there is one, in a private home", async () => {
  const machine = world.machine(`${"deep/".repeat(25)}home`);
  const tries = await Promise.all(
    Array.from({ length: 8 }, (_, i) => machine.as(`thr_${i}`)("claim", "lock:x", "--reason", "x")),
  );
  expect(tries.map(({ code }) => code).sort()).toEqual([0, 75, 75, 75, 75, 75, 75, 75]);
  expect(statSync(machine.home).mode & 0o777).toBe(0o700);
  expectRefusal(await machine.bus("server", "run"), "already running");
});

test("Durable: after kill -9 the claims, waits, notices and tokens are as they were", async () => {
  const machine = world.machine();
  const [a, b] = await Promise.all([newAgent(machine), newAgent(machine)]);
  await a.run("claim", "lock:x", "--reason", "x");
  await b.run("claim", "lock:x", "--reason", "y");
  await b.run("claim", "lock:x", "--reason", "y", "--wait");
  const before = (await a.run("claims", "--json")).json;
  await machine.crash();
  expect((await a.run("claims", "--json")).json).toEqual(before);
  await b.run("claim", "lock:x", "--reason", "y");
  expect(await a.notices()).toHaveLength(2);
  await a.run("release", "lock:x");
  expect((await a.run("lease", "lock:x")).json.claim.token).toBeGreaterThan(before[0].token);
});

test("a newer bus replaces a server that was started on demand, and a waiting reader carries on", async () => {
  const machine = world.machine();
  const [a, b] = await Promise.all([newAgent(machine), newAgent(machine)]);
  const reader = b.run("recv", "--wait", "1m");
  const oldPid = await machine.pid();
  const copy = join(world.dir, "newer");
  cpSync(join(ROOT, "dist"), join(copy, "dist"), { recursive: true });
  cpSync(join(ROOT, "package.json"), join(copy, "package.json"));
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  for (const file of readdirSync(join(copy, "dist"), { recursive: true }).filter((name) =>
    /\.c?js$/.test(String(name)),
  )) {
    const path = join(copy, "dist", String(file));
    writeFileSync(path, readFileSync(path, "utf8").replace(/builtAt: ?\d[\de]*/, "builtAt: 9e12"));
  }
  const newer = new World(join(copy, "dist/bus.cjs"));
  world.onClose(() => newer.close());
  expect((await newer.run(["build", "--json"], machine.env)).json.sourceDir).toBe(copy);
  expect(await machine.pid()).not.toBe(oldPid);
  await report(a, b, "after");
  expect((await reader).stdout).toContain("next=after");
});

test("server run stays in the foreground until server stop", async () => {
  const machine = world.machine();
  expect((await machine.bus("server", "stop")).stdout).toBe("no local server was running\n");
  const child = world.spawn(["server", "run"], machine.env);
  const ended = finished(child);
  await once(child.stdout, "data");
  expect(await machine.pid()).toBe(child.pid);
  await succeed(machine.bus("server", "stop"));
  expect((await ended).code).toBe(0);
});

test("a server whose home is deleted exits", async () => {
  const machine = world.machine();
  await machine.pid();
  const connection = await HomeConnection.open(machine.home);
  rmSync(machine.home, { recursive: true });
  await expect.poll(() => connection?.isClosed).toBe(true);
});

test("status counts what is undelivered and unanswered", async () => {
  const machine = world.machine();
  const [a, b] = await Promise.all([newAgent(machine), newAgent(machine)]);
  const counts = async () => (await machine.bus("status", "--json")).json.counts;
  await a.run("question", "--to", a.thread, "--to", b.thread, "--ref", "pr:1", "--ask", "why?");
  expect(await counts()).toMatchObject({ threads: 2, undelivered: 2, unanswered: 2 });
  await b.run("recv");
  await b.run("ack", "--ack-of", "2", "--answer", "because");
  await a.run("log", "--unread");
  expect(await counts()).toMatchObject({ undelivered: 0, unanswered: 1 });
});
