import { expect, test, vi } from "vitest";
import { openBoard } from "./in-process.ts";

test("a task reads the same from the disk at each turn of its life", async () => {
  const { add, next, plan, task, show, restart, pass } = await openBoard();
  const key = await add({ description: "why", payload: { n: null }, labels: ["x"] });
  const turns = [
    [() => next("w"), { state: "in_progress", revision: 2 }],
    [
      () => task("w", "done", { key, result: [null], evidence: "seen" }),
      { state: "done", revision: 3, worker: "w", result: [null], evidence: "seen", lease: null },
    ],
    [
      () => plan("comment", { key, text: "late" }),
      { state: "done", result: [null], comment_count: 1 },
    ],
    [
      () => plan("move", { key, state: "ready", reason: "again" }),
      { state: "ready", result: null, reason: "again" },
    ],
    [() => next("v"), { state: "in_progress" }],
    [
      () => task("v", "done", { key }),
      { state: "done", worker: "v", evidence: null, reason: null },
    ],
  ];
  for (const [change, expected] of turns) {
    await pass(1_000);
    await change();
    restart();
    const shown = await show(key);
    expect(shown).toMatchObject({ description: "why", payload: { n: null }, ...expected });
    const open = (await plan("list", { project: "AG" })).tasks.map((row) => row.state);
    expect(open).toEqual(shown.state === "done" ? [] : [shown.state]);
    const found = await plan("search", { query: `why state:${shown.state}` });
    expect(found.tasks).toHaveLength(1);
  }
});

test("ready tasks of every queue and project are listed in order, and leased after a restart", async () => {
  const { plan, task, restart } = await openBoard();
  await plan("project.add", { project: "B" });
  const kinds = [
    { priority: "low" },
    { labels: ["x"] },
    {},
    { delay: "1h" },
    { priority: "urgent" },
  ];
  const keys = [];
  for (const project of ["AG", "B"]) {
    for (const fields of kinds)
      keys.push((await plan("add", { project, title: "t", ...fields })).key);
  }
  restart();
  const listed = async (input) => (await plan("list", input)).tasks.map(({ key }) => key);
  expect(await listed({ states: ["ready"] })).toEqual(keys);
  expect(await listed({ project: "B", newest: true, n: 2, after: "B-4" })).toEqual(["B-3", "B-2"]);
  const leased = [];
  for (const _ of kinds) leased.push((await task("w", "next", { project: "B" })).claimed?.key);
  expect(leased).toEqual(["B-5", "B-2", "B-3", "B-1", undefined]);
});

test("a listing of closed tasks reads no open one", async () => {
  const { plan, finish, services } = await openBoard();
  await plan("add-many", { project: "AG", tasks: Array(500).fill({ title: "t" }) });
  await finish("AG-500");
  await plan("move", { key: "AG-499", state: "cancelled" });
  const read = vi.spyOn(services().board.projects.get("AG").source, "get");
  const { tasks } = await plan("list", { project: "AG", states: ["done", "cancelled"] });
  expect(tasks.map(({ key }) => key)).toEqual(["AG-499", "AG-500"]);
  expect(read).toHaveBeenCalledTimes(2);
});

test("next looks at no queue that has been emptied", async () => {
  const { plan, services } = await openBoard();
  const tasks = Array.from({ length: 200 }, (_, n) => ({ title: "t", group: `group-${n}` }));
  const added = await plan("add-many", { project: "AG", tasks });
  await Promise.all(added.slice(0, -1).map(({ key }) => plan("move", { key, state: "cancelled" })));
  const suits = vi.fn(() => true);
  expect(services().board.projects.get("AG").ready.best(suits)).toBe(200);
  expect(suits).toHaveBeenCalledTimes(1);
});

test("a search steps over the numbers that a restore skipped", async () => {
  const { add, plan, services } = await openBoard();
  const { projects } = services().board;
  await add();
  projects.skipPast({}, 10_000);
  await add();
  const read = vi.spyOn(projects.get("AG").source, "get");
  const { tasks } = await plan("search", { query: "work" });
  expect(tasks.map(({ key }) => key)).toEqual(["AG-10002", "AG-1"]);
  expect(read.mock.calls.length).toBeLessThan(10);
});

test("SQL alone tells each task's state and holder, and reading the board writes nothing", async () => {
  const { add, next, plan, task, show, db } = await openBoard();
  const keys = [await add(), await add(), await add(), await add({ labels: ["x"] })];
  await plan("schedule.add", { project: "AG", name: "n", cron: "0 3 * * *", title: "nightly" });
  for (const worker of ["a", "b", "c"]) await next(worker);
  await task("a", "done", { key: keys[0], result: { ok: true } });
  await task("b", "fail", { key: keys[1], reason: "no", final: true });

  const rows = (sql) => db.prepare(sql).raw().all();
  expect(rows("SELECT project, number, state, holder, worker, result FROM tasks")).toEqual([
    ["AG", 1, "done", null, "a", '{"ok":true}'],
    ["AG", 2, "failed", null, null, null],
    ["AG", 3, "in_progress", "c", null, null],
    ["AG", 4, "ready", null, null, null],
  ]);
  expect(rows("SELECT key, paused, last_number FROM projects")).toEqual([["AG", 0, 4]]);
  expect(rows("SELECT name, datetime(next_at / 1000, 'unixepoch') FROM schedules")).toEqual([
    ["n", "2027-03-02 03:00:00"],
  ]);

  const written = rows("SELECT total_changes()");
  await plan("list", { all: true });
  await plan("project.list");
  for (const key of keys) await show(key);
  expect(rows("SELECT total_changes()")).toEqual(written);
});
