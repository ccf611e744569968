import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { expectRefusal, unique } from "../contract/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freeze } from "../support/processes.ts";
import { finished, succeed } from "../support/world.ts";
import { BbMachine } from "./bb-machine.ts";
import { ask, bbThread, claim, numberIn, report } from "./support.ts";

const world = worldForFile();
const machine = new BbMachine(world);
const { bb } = machine;
const lastClaimOf = async (key: string) =>
  (await machine.bus("claims", "--json")).json.find((row: { key: string }) => row.key === key);

async function holder() {
  const thread = await bbThread(machine);
  const r = unique("lock:r");
  await succeed(thread.run(...claim(r)));
  return { ...thread, r };
}

describe("the end of a thread", () => {
  test("an event that bb's own record does not bear out frees nothing", async () => {
    const [a, witness] = await Promise.all([holder(), holder()]);
    await bb.announce(a.id, "thread.archived");
    await bb.announce(a.id, "thread.deleted");
    await machine.endThread(witness.id, "archive");
    expect(await lastClaimOf(a.r)).toMatchObject({ state: "held" });
  });

  test("one that cannot be confirmed at once is confirmed later", async () => {
    const a = await holder();
    await bb.fail("threads.get", { status: 500, code: null });
    await bb.change(a.id, "archived");
    expect(await lastClaimOf(a.r)).toMatchObject({ state: "held" });
    await bb.fail("threads.get");
    await expect.poll(() => lastClaimOf(a.r)).toMatchObject({ released_by: "thread-archived" });
  });

  test("what ended while the plugin was off is found at its start", async () => {
    const [archived, deleted, alive] = await Promise.all([holder(), holder(), holder()]);
    await alive.run(...claim(archived.r, "--wait"));
    await bb.disable();
    await bb.change(archived.id, "archived");
    await bb.change(deleted.id, "deleted");
    await machine.load();
    await expect
      .poll(() => lastClaimOf(deleted.r))
      .toMatchObject({ released_by: "thread-deleted" });
    await expect.poll(alive.wakes).toMatchObject([{ text: expect.stringContaining("GRANTED") }]);
    expect(await lastClaimOf(alive.r)).toMatchObject({ state: "held" });
  });

  test("the sender of what waited for it is told, and it can come back", async () => {
    const [a, b] = await Promise.all([bbThread(machine), bbThread(machine)]);
    await bb.beginTurn(b.id);
    await succeed(a.run(...report(b.id)));
    await machine.endThread(b.id, "archive");
    await expect.poll(a.wakes).toMatchObject([{ text: expect.stringContaining("UNDELIVERED") }]);
    expectRefusal(await b.run(...claim("lock:back")), "is archived");
    expectRefusal(await machine.bus("thread", "add", b.id), "run by its host");
    await bb.change(b.id, "unarchived");
    await expect.poll(async () => (await machine.terminal(b.id)("status")).code).toBe(0);
  });
});

describe("a reload", () => {
  test("does not repeat a wake that bb had taken but not yet confirmed", async () => {
    const [a, b] = await Promise.all([bbThread(machine), bbThread(machine)]);
    await bb.beginTurn(b.id);
    const first = await a.run(...report(b.id));
    await bb.stall("threads.send");
    await bb.endTurn(b.id);
    await expect.poll(b.heard).toHaveLength(1);
    await machine.load();
    const second = await a.run(...report(b.id));
    await expect.poll(b.heard).toEqual([first, second].map(numberIn));
  });

  test("serves a call that arrives while the old instance waits for bb", async () => {
    const [a, b] = await Promise.all([bbThread(machine), bbThread(machine)]);
    await bb.beginTurn(b.id);
    await succeed(a.run(...report(b.id)));
    await bb.stall("threads.send");
    await bb.endTurn(b.id);
    await expect.poll(b.heard).toHaveLength(1);
    const r = unique("lock:r");
    expect(await bb.reloadAround(claim(r), a.id)).toMatchObject({ exitCode: 0, stderr: "" });
    await succeed(a.run("heartbeat", r));
  });

  test("under traffic delivers once, in order, all that it accepted, and keeps claims", async () => {
    const [a, b] = await Promise.all([holder(), bbThread(machine)]);
    const waiting = a.run("recv", "--wait", "1h");
    let reloading = true;
    const accepted: string[] = [];
    const traffic = (async () => {
      while (reloading) {
        const sent = await a.run(...ask(b.id));
        if (sent.code === 0) accepted.push(numberIn(sent));
        else expectRefusal(sent, "nothing was done");
      }
    })();
    for (let i = 0; i < 3; i++) {
      const before = accepted.length;
      await expect.poll(() => accepted.length, { interval: 5 }).toBeGreaterThan(before);
      await machine.load();
    }
    reloading = false;
    await traffic;
    await expect.poll(b.heard).toEqual(accepted);
    expect(await waiting).toMatchObject({ code: 0, stdout: "" });
    await succeed(a.run("heartbeat", a.r));
  });
});

test("a store that fails under a call, an event and a timer leaves bb running, and recovers", async () => {
  const [a, b] = await Promise.all([holder(), holder()]);
  const brief = unique("lock:r");
  await succeed(a.run(...claim(brief, "--ttl", "1s")));
  const db = openDatabase(join(machine.home, "bus.db"));
  db.exec("ALTER TABLE messages RENAME TO mislaid");
  expect(await a.run(...ask(a.id))).toMatchObject({ code: 1, stdout: "" });
  await bb.change(b.id, "archived");
  const failures = async () =>
    (await bb.state()).logs.filter((line) => line.includes("no such table")).length;
  await expect.poll(failures).toBeGreaterThan((await failures()) + 1);
  db.exec("ALTER TABLE mislaid RENAME TO messages");
  db.close();
  await expect.poll(() => lastClaimOf(b.r)).toMatchObject({ released_by: "thread-archived" });
  await expect.poll(async () => (await a.wakes())[0]?.text).toContain("EXPIRED");
});

describe("one home, one server", () => {
  test("bb takes over from a daemon, under a waiting recv, and hands back when disabled", async () => {
    const [a, r] = [await bbThread(machine), unique("lock:r")];
    const shell = machine.terminal("shell");
    const bbPid = await machine.pid();
    await bb.disable();
    await succeed(shell(...claim(r)));
    const whileOff = await succeed(shell(...ask(a.id)));
    expect((await shell("status", "--json")).json.pid).not.toBe(bbPid);
    const waiting = finished(
      world.spawn(["recv", "--wait", "1m"], { ...machine.env, BUS_THREAD: "shell" }),
    );

    await machine.load();
    expect((await a.run(...claim(r))).code).toBe(75);
    await expect.poll(a.heard).toEqual([numberIn(whileOff)]);
    expect((await waiting).stdout).toContain(`${a.id} tried to claim`);
    expect((await shell("status", "--json")).json.pid).toBe(bbPid);
    expectRefusal(await shell("server", "stop"), "bb plugin disable bus");
  });

  test("a home that is deleted is served anew, so a terminal cannot start a second set of claims", async () => {
    const a = await holder();
    const pid = await machine.pid();
    await freeze(pid);
    rmSync(machine.home, { recursive: true });
    process.kill(pid, "SIGCONT");
    await expect.poll(() => lastClaimOf(a.r)).toBeUndefined();
    await succeed(a.run(...claim(a.r)));
    expect((await machine.terminal("shell")(...claim(a.r))).code).toBe(75);
  });
});

describe("a home belongs to one bb", () => {
  /** The first bb has a claim, and is off, as during a restart. The second is given its home. */
  async function twoOnOneHome() {
    const [first, second] = [new BbMachine(world), new BbMachine(world)];
    const a = await bbThread(first);
    await succeed(a.run(...claim("lock:kept")));
    await first.bb.disable();
    await second.bb.configure({ home: first.home });
    return { first, second, a };
  }

  test("a second is refused, also while the first is off, until it is given another", async () => {
    const { first, second, a } = await twoOnOneHome();
    const refusal = `belongs to the bb whose data is in ${first.dataDir}`;
    expectRefusal(await second.bus("status"), refusal);
    expect((await second.bb.state()).needsConfiguration).toContain(refusal);
    await first.load();
    await succeed(a.run("check", "lock:kept"));
    await second.bb.configure({ home: "~/second-home" });
    await expect
      .poll(async () => (await second.bus("status", "--json")).json.home)
      .toBe(join(world.dir, "second-home"));
  });

  test("one that is given the home ends none of the threads that it did not host", async () => {
    const { first, second, a } = await twoOnOneHome();
    rmSync(join(first.home, "bb-owner"));
    const b = await bbThread(second);
    await succeed(b.run(...report(a.id)));
    await second.load();
    expect((await b.run(...claim("lock:kept"))).stdout).toContain(`busy ${a.id}`);

    await second.bb.disable();
    rmSync(second.dataDir, { recursive: true });
    await first.load();
    await expect.poll(a.heard).toContain("#1");
    await succeed(a.run("check", "lock:kept"));
  });
});

test("a failure to start is in bb's log of the plugin and in its status, and so is the recovery", async () => {
  const broken = new BbMachine(world);
  await broken.bb.fail("system.config", { status: 500, code: "out_of_order" });
  expectRefusal(await broken.bus("status"), "could not start: HTTP 500: out_of_order");
  const { logs, needsConfiguration } = await broken.bb.state();
  expect(logs.join()).toContain("out_of_order");
  expect(needsConfiguration).toContain("out_of_order");
  await broken.bb.fail("system.config");
  await expect.poll(async () => (await broken.bus("status")).code).toBe(0);
  expect((await broken.bb.state()).needsConfiguration).toMatch(/^running again/);
});
