import { statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { DAY } from "../../packages/base/core/duration.ts";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { clientOf } from "../api/support.ts";
import { InProcess } from "../events/in-process.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { member } from "./support.ts";

const world = worldForFile();

describe("in one server", () => {
  let home: InProcess;
  beforeEach(() => {
    home = new InProcess();
  });
  afterEach(() => home.close());

  const call = (thread: string, op: string, input: object = {}) =>
    home.bus.as(thread).call(op, input);
  const age = () => {
    home.aheadMs += 31 * DAY;
  };
  const counts = ({ messages, claims, threads, tasks }) => ({ messages, claims, threads, tasks });
  /** A dry run must delete nothing, and count what the real one then deletes. */
  const prune = async () => {
    const dry = await home.bus.call("server.prune", { older_than: "30d", dry_run: true });
    const real = await home.bus.call("server.prune", { older_than: "30d" });
    expect(counts(dry)).toEqual(counts(real));
    return counts(real);
  };
  const keys = async () =>
    (await call("a", "task.list", { project: "AG", all: true })).tasks.map(({ key }) => key);
  const finish = async (key: string) => {
    await call("a", "task.take", { key });
    await call("a", "task.done", { key, result: "ok" });
  };

  test("only old mail goes that is delivered and answered, and no number is used again", async () => {
    const note = (to: string, body: string) => call("a", "note", { to, body });
    const ask = async (body: string) =>
      (await call("a", "question", { to: "b", ref: "pr:1", ask: "?", body }))[0].seq;
    for (const thread of ["b", "received", "waiting", "archived", "deleted"]) {
      await home.bus.call("thread.add", { thread });
      await note(thread, thread);
    }
    await ask("open");
    const late = await ask("answered late");
    await call("b", "ack", { ack_of: await ask("answered"), answer: "yes" });
    await call("received", "recv");
    await home.bus.call("thread.archive", { thread: "archived" });
    await home.bus.call("thread.delete", { thread: "deleted" });
    const [{ seq }] = await note("b", "the newest");
    for (const thread of ["a", "b"]) await call(thread, "log", { unread: true });
    age();
    await call("b", "ack", { ack_of: late, answer: "yes", body: "new" });

    expect(await prune()).toMatchObject({ messages: 8, threads: 1 });
    const bodies = (await home.bus.call("log")).map(({ body }) => body);
    expect(bodies).toEqual(["waiting", "archived", "open", "answered late", "new"]);
    expect(await home.bus.call("deadletter.list")).toMatchObject([
      { message: { body: "archived" } },
    ]);
    expect((await home.bus.call("snapshot")).counts).toMatchObject({ asks: 1, dead_letters: 1 });

    await call("a", "log", { unread: true });
    age();
    await prune();
    home.restart();
    expect((await note("b", "next"))[0].seq).toBe(seq + 2);
  });

  test("ended claims go, live ones stay, and tokens go on rising", async () => {
    const claim = async (resource: string) =>
      (await call("a", "claim", { resource, reason: "test" })).claim.token;
    for (let i = 0; i < 250; i++) {
      await claim(`lock:${i}`);
      await call("a", "release", { resource: `lock:${i}` });
    }
    age();
    await claim("lock:recent");
    await call("a", "release", { resource: "lock:recent" });
    const token = await claim("lock:live");
    expect((await prune()).claims).toBe(250);
    expect(await call("a", "claims", { all: true })).toHaveLength(2);
    home.aheadMs = 0;
    home.restart();
    expect(await claim("lock:0")).toBeGreaterThan(token);
  });

  test("a deleted thread stays while it is recent, or a key would act as it again", async () => {
    for (const thread of ["old", "keyed", "recent"]) await home.bus.call("thread.add", { thread });
    await home.bus.call("key.create", { thread: "keyed" });
    for (const thread of ["old", "keyed"]) await home.bus.call("thread.delete", { thread });
    age();
    await home.bus.call("thread.delete", { thread: "recent" });
    await prune();
    home.restart();
    const left = (await home.bus.call("thread.list")).map(({ thread }) => thread);
    expect(left.sort()).toEqual(["keyed", "recent"]);
  });

  test("a closed task stays while something open may read it", async () => {
    await call("a", "task.project.add", { project: "AG" });
    const tasks = [
      { name: "first", title: "goes needle", unique_key: "once" },
      { name: "blocker", title: "stays", when: "first=ok" },
      { title: "is open", blocked_by: ["blocker"] },
      { name: "epic", title: "is open", kind: "epic" },
      { name: "story", title: "stays", parent: "epic" },
      { title: "goes", parent: "story" },
      { title: "stays in a running sprint" },
      { title: "goes from a completed one" },
      { title: "has failed" },
    ];
    await call("a", "task.add-many", { project: "AG", tasks });
    await call("a", "task.comment", { key: "AG-1", text: "needle" });
    await call("a", "task.link", { key: "AG-3", type: "relates_to", other: "AG-1" });
    for (const [name, key] of Object.entries({ running: "AG-7", completed: "AG-8" })) {
      await call("a", "task.sprint.add", { project: "AG", name });
      await call("a", "task.sprint.fill", { project: "AG", name, keys: [key] });
    }
    for (const number of [1, 2, 6, 5, 7, 8]) await finish(`AG-${number}`);
    await call("a", "task.sprint.complete", { project: "AG", name: "completed" });
    await call("a", "task.take", { key: "AG-9" });
    await call("a", "task.fail", { key: "AG-9", reason: "test", final: true });
    const search = async () => (await call("a", "task.search", { query: "needle" })).tasks;
    expect(await search()).toHaveLength(1);
    const sprints = await call("a", "task.sprint.list", { project: "AG" });
    const { progress } = await call("a", "task.show", { key: "AG-4" });
    expect((await prune()).tasks).toBe(0);
    age();

    expect((await prune()).tasks).toBe(3);
    home.restart();
    expect(await keys()).toEqual(["AG-2", "AG-3", "AG-4", "AG-5", "AG-7", "AG-9"]);
    expect(await search()).toEqual([]);
    expect(home.db.prepare("SELECT * FROM task_comments").all()).toEqual([]);
    expect(await call("a", "task.sprint.list", { project: "AG" })).toEqual(sprints);
    expect(await call("a", "task.show", { key: "AG-4" })).toMatchObject({ progress });
    expect(await call("a", "task.project.list")).toMatchObject([{ counts: { done: 3 } }]);
    expect((await call("a", "task.take", { key: "AG-3" })).claimed.inputs).toMatchObject([
      { key: "AG-2", result: "ok" },
    ]);
    expect(
      await call("a", "task.add", { project: "AG", title: "again", unique_key: "once" }),
    ).toMatchObject({
      key: "AG-1",
      state: "done",
      duplicate: true,
    });
    expect((await call("a", "task.add", { project: "AG", title: "new" })).key).toBe("AG-10");
  });

  test("whatever the board, no task that stays names one that went", async () => {
    const number = fc.integer({ min: 1, max: 12 }).map((n) => `AG-${n}`);
    const types = fc.constantFrom("blocks", "relates_to", "duplicates");
    const links = fc.array(fc.record({ key: number, type: types, other: number }), {
      maxLength: 8,
    });
    const spared = fc.array(number, { maxLength: 3 });
    const plan = [
      { name: "epic", title: "t", kind: "epic" },
      { name: "story", title: "t", parent: "epic" },
      { title: "t", parent: "story" },
      { title: "t", parent: "story" },
      { title: "t", parent: "epic" },
      ...Array(4).fill({ title: "t" }),
    ];
    const workflow = [
      { name: "one", title: "t" },
      { title: "t", when: "one=ok" },
      { title: "t", compensates: "one" },
    ];
    const unlessRefused = (error) => expect(["conflict", "deadlock"]).toContain(error.code);
    const move = (key: string, state: string) =>
      call("a", "task.move", { key, state }).catch(unlessRefused);
    let pruned = 0;
    const run = async (links, spared) => {
      home.close();
      home = new InProcess();
      await call("a", "task.project.add", { project: "AG" });
      for (const tasks of [plan, workflow])
        await call("a", "task.add-many", { project: "AG", tasks });
      for (const link of links) await call("a", "task.link", link).catch(unlessRefused);
      for (const key of (await keys()).reverse())
        if (!spared.includes(key)) await move(key, "cancelled");
      age();
      pruned += (await prune()).tasks;
      const left = await keys();
      for (const key of left) {
        await move(key, "ready");
        const task = await call("a", "task.show", { key });
        const { parent, blocked_by, blocks, relates_to, duplicates, duplicated_by } = task;
        const named = [parent ?? [], blocked_by, blocks, relates_to, duplicates, duplicated_by];
        expect(left).toEqual(expect.arrayContaining(named.flat()));
      }
    };
    await fc.assert(fc.asyncProperty(links, spared, run), { seed: 1, numRuns: 40 });
    expect(pruned).toBeGreaterThan(100);
  });

  test.each([
    ["2999-01-01", "is in the future"],
    ["6m", "may be minutes or months"],
    ["30", "is not a date"],
  ])("the age %s is refused", async (older_than, why) => {
    await expect(home.bus.call("server.prune", { older_than })).rejects.toThrow(why);
  });
});

const justNow = () => new Date().toISOString();

test.each([
  ["a new home", false],
  ["a home whose file cannot shrink in steps, as 0.1.0 made them", true],
])("%s gives the disk back, and serves meanwhile", async (_name, isOld) => {
  const machine = world.machine();
  if (isOld) {
    const db = openDatabase(world.file(`${machine.name}/bus.db`));
    db.pragma("journal_mode = WAL");
    db.close();
  }
  const bus = await clientOf(machine, "a");
  const note = () => bus.call("note", { to: "a", ref: "x", body: "é".repeat(600) });
  await Promise.all(Array.from({ length: 4_000 }, note));
  await bus.call("log", { unread: true, n: 10_000 });
  const bytes = () =>
    ["bus.db", "bus.db-wal"].reduce(
      (sum, name) => sum + statSync(join(machine.home, name)).size,
      0,
    );
  const before = bytes();
  const dry = await succeed(machine.bus("server", "prune", "--older-than", justNow(), "--dry-run"));
  expect(dry.stdout).toContain("would delete 4000 message(s)");

  const pruning = bus.call("server.prune", { older_than: justNow() });
  expect(await bus.call("log", { n: 1 })).toHaveLength(1);
  expect((await pruning).messages).toBe(4_000);
  expect(bytes()).toBeLessThan(before / 4);
  await machine.crash();
  expect(await note()).toMatchObject([{ seq: 4_001 }]);
});

test("crossed mail that was pruned is not stored again when a restored relay repeats it", async () => {
  const relay = await world.relay();
  const [here, there] = await Promise.all(["here", "there"].map((name) => member(relay, name)));
  await there.stop();
  const [a, backup] = [await clientOf(here, "t"), join(world.dir, "relay.backup")];
  await a.call("note", { to: "t@there", body: "once" });
  await succeed(relay.admin("backup", backup));
  // The sender hears of no delivery, so it sends the message again too.
  const sender = join(world.dir, "here.backup");
  await succeed(here.bus("server", "backup", sender));
  const b = await clientOf(there, "t");
  await expect.poll(() => b.call("log", { unread: true })).toHaveLength(1);
  await expect
    .poll(async () => (await b.call("server.prune", { older_than: justNow() })).messages)
    .toBe(1);

  await relay.stop();
  await succeed(relay.admin("restore", backup));
  await succeed(here.bus("server", "restore", sender));
  await relay.start();
  const sent = async () => (await a.call("log", { to: "t@there" }))[0].state;
  await expect.poll(sent).toBe("read");
  expect(await b.call("log", { from: "t@here" })).toEqual([]);
});
