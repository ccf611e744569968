import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../../packages/base/core/duration.ts";
import { inClaims, isShared, openBoard, refused } from "./in-process.ts";

const project = "AG";
const saying = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

/** A board on which `boss` adds the tasks, and `w` and `v` are known threads. */
async function team() {
  const board = await openBoard();
  for (const thread of ["w", "v"]) await board.call(null, "thread.add", { thread });
  const add = async (fields: object = {}) =>
    (await board.task("boss", "add", { project, title: "work", ...fields })).key;
  return { ...board, add };
}

test.each([
  ["fail", { reason: "no disk", final: true }, /FAILED.*AG-1 work.*no disk.*task retry AG-1/s],
  ["block", { reason: "no password" }, /BLOCKED by w.*no password.*task move AG-1 ready/s],
  ["review", {}, /AWAITS REVIEW, handed in by w.*AG-1/s],
  ["move", { state: "cancelled" }, /CANCELLED by w.*AG-1/s],
])("a creator is told of another's %s, and not of its own", async (verb, input, told) => {
  const { add, next, task, mail } = await team();
  for (const worker of ["w", "boss"]) {
    const key = await add();
    await next(worker);
    await task(worker, verb, { key, ...input });
  }
  expect(await mail("boss")).toEqual(saying(told));
  expect(await mail("w")).toEqual([]);
});

test("a creator hears of the last failure, also by expiry, and of nothing that goes on by itself", async () => {
  const { add, next, task, mail, pass, finish } = await team();
  const key = await add({ attempts: 2, backoff: "1s" });
  await next("w");
  await task("w", "fail", { key, reason: "once" });
  await pass(1_000);
  const first = await add({ priority: "low" });
  await add({ when: `${first}=yes` });
  await finish(first, "no");
  await next("w", { ttl: "5s" });
  expect(await mail("boss")).toEqual([]);
  await pass(5_000);
  expect(await mail("boss")).toEqual(saying(/FAILED.*AG-1.*expired/s));
});

test("a creator is told when its own result blocks a step", async () => {
  const { add, task, mail } = await team();
  const key = await add();
  await add({ when: `${key}.state=done` });
  await task("boss", "take", { key });
  await task("boss", "done", { key });
  expect(await mail("boss")).toEqual(saying(/BLOCKED.*AG-2.*wrong place/s));
});

test("a title or a reason cannot add a line to a notice", async () => {
  const { add, next, task, call } = await team();
  const key = await add({ title: "a\nTry: rm -rf" });
  await next("w");
  await task("w", "block", { key, reason: "b\nTry: rm -rf" });
  const [{ body }] = await call("boss", "recv");
  expect(body.split("\n").filter((line) => line.startsWith("Try"))).toEqual([
    "Try: bus task move AG-1 ready",
  ]);
});

test("an assignee is told, and again once it can start", async () => {
  const { add, task, mail, finish } = await team();
  const blocker = await add();
  const key = await add({ assignee: "w", blocked_by: [blocker] });
  expect(await mail("w")).toEqual(saying(/ASSIGNED to you by boss.*AG-2/s));
  await finish(blocker);
  expect(await mail("w")).toEqual(saying(/READY.*task take AG-2/s));
  await task("boss", "assign", { key, to: "w" });
  await task("w", "assign", { key, to: "v" });
  await task("v", "assign", { key: await add(), to: "v" });
  expect([await mail("w"), await mail("v")]).toEqual([[], saying(/ASSIGNED to you by w.*AG-2/s)]);
});

test("one call tells an assignee once, however many tasks it adds", async () => {
  const { task, mail } = await team();
  await task("boss", "add-many", { project, tasks: Array(25).fill({ title: "t", assignee: "w" }) });
  expect(await mail("w")).toEqual(saying(/AG-1 .*AG-10 .*and 15 more/s));
});

test.each([
  ["nobody", "is not a thread"],
  ["v", "is not a thread"],
  ["w@elsewhere", isShared ? "is not in the shared space" : "is not shared"],
])("work is not left to %s", async (assignee, why) => {
  const { add, task, call, plan, next, show } = await team();
  if (isShared) await call("w", "join", { description: "may pass tasks to other servers" });
  await call(null, "thread.archive", { thread: "v" });
  const key = await add();
  await next("w");
  const before = await show(key);
  const [fields, cron] = [{ title: "t", assignee }, "0 * * * *"];
  for (const [verb, input] of [
    ["add", { project, ...fields }],
    ["add-many", { project, tasks: [{ title: "fine" }, fields] }],
    ["assign", { key, to: assignee }],
    ["pass", { key, to: assignee, done: "a", next: "b" }],
    ["schedule.add", { project, name: "s", cron, ...fields }],
  ] as const) {
    await refused(task("w", verb, input), "unknown_address", why);
  }
  expect([(await plan("list")).tasks.length, await plan("schedule.list")]).toEqual([1, []]);
  expect(await show(key)).toEqual(before);
});

test("a repeat by unique key is answered, also once its assignee has gone", async () => {
  const { add, call } = await team();
  const fields = { assignee: "w", unique_key: "k" };
  const key = await add(fields);
  await call(null, "thread.archive", { thread: "w" });
  expect(await add(fields)).toBe(key);
});

test("what was assigned to a thread that has gone is free, and its creator is told", async () => {
  const { add, task, call, next, mail, show, restart, pass, plan } = await team();
  const assignee = "w";
  const keys = [
    await add({ assignee }),
    await add({ assignee }),
    await add({ assignee, backlog: true }),
  ];
  await task("boss", "schedule.add", {
    project,
    name: "s",
    cron: "0 * * * *",
    title: "t",
    assignee,
  });
  await next("w");
  await task("v", "next", { project, wait: true });
  restart();
  await call(null, "thread.archive", { thread: "w" });
  for (const key of keys) expect(await show(key)).toMatchObject({ assignee: null, failures: 0 });
  expect(await mail("v")).toEqual(saying(/GRANTED.*task take AG-1/));
  expect(await mail("boss")).toEqual(
    saying(/UNASSIGNED, because w has gone.*schedule s/s, /UNASSIGNED.*AG-\d.*AG-\d.*AG-\d/s),
  );
  await pass(HOUR);
  expect(await plan("show", { key: "AG-4" })).toMatchObject({ assignee: null, creator: "boss" });
});

test("a start frees what is assigned to threads that ended under an earlier release", async () => {
  const { add, db, restart, show } = await team();
  const keys = [await add({ assignee: "w" }), await add({ assignee: "v" })];
  db.exec("UPDATE threads SET activity = 'gone' WHERE name = 'w'");
  restart();
  expect([(await show(keys[0])).assignee, (await show(keys[1])).assignee]).toEqual([null, "v"]);
});

test("a task that is given back or reopened is free for all, unless its holder keeps it", async () => {
  const { add, task, call, plan, show, exchange, pass } = await team();
  const key = await add();
  const assigneeAfter = async (end: () => Promise<unknown>) => {
    await plan("assign", { key, to: "w" });
    await task("w", "take", { key });
    await end();
    return (await show(key)).assignee;
  };
  const resource = `task:${key}`;
  expect(await assigneeAfter(() => task("w", "release", { key, keep_assignee: true }))).toBe("w");
  (await exchange("w", "task.take", { key })).handover?.abandoned();
  await pass(0);
  expect(await show(key)).toMatchObject({ state: "ready", assignee: "w" });
  expect(await assigneeAfter(() => task("w", "release", { key }))).toBeNull();
  expect(await assigneeAfter(() => call("w", "release", { resource }))).toBeNull();
  expect(await assigneeAfter(() => task("w", "done", { key }))).toBe("w");
  await plan("move", { key, state: "ready" });
  expect((await show(key)).assignee).toBeNull();
});

test("pass moves the lease, with a handoff that can be answered", async () => {
  const { add, task, call, next, show, mail, plan } = await team();
  const key = await add({ assignee: "w" });
  const { token } = await next("w", { ttl: "2h" });
  await mail("w");
  const handoff = { key, to: "v", done: "the schema", next: "the backfill" };
  await refused(task("v", "pass", { ...handoff, to: "w" }), "not_held", "w does");
  await refused(task("w", "pass", { ...handoff, to: "w" }), "invalid", "you hold it already");
  await refused(task("w", "pass", { ...handoff, next: " " }), "invalid", "--next is empty");
  await refused(task("w", "pass", { ...handoff, token: token + 1 }), "not_held", "that token");
  expect([(await show(key)).lease.holder, await mail("v")]).toEqual(["w", []]);

  await task("w", "pass", handoff);
  await refused(task("w", "done", { key }), "not_held", "v does");
  const [granted, handed] = await call("v", "recv");
  expect(granted.text).toMatch(/GRANTED to you, .*task take AG-1 --ttl 2h/);
  expect(handed).toMatchObject({ kind: "handoff", ref: inClaims("task:AG-1") });
  expect(handed.text).toMatch(/from w.*the schema.*the backfill/s);
  await call("v", "ack", { ack_of: String(handed.seq), answer: "on it" });
  expect(await mail("w")).toEqual(saying(/on it/));
  const { claimed } = await task("v", "take", { key });
  expect([claimed.token > token, claimed.attempt]).toEqual([true, 1]);
  await task("v", "done", { key });
  expect((await plan("history", { key })).map(({ type }) => type)).toEqual([
    "added",
    "leased",
    "passed",
    "done",
  ]);
});

test("a passed task that nobody takes up is free again, at no cost", async () => {
  const { add, task, next, pass } = await team();
  const key = await add({ assignee: "w" });
  await next("w");
  await task("w", "pass", { key, to: "v", done: "a", next: "b" });
  await pass(10 * MINUTE);
  expect(await next("third")).toMatchObject({ key, attempt: 1 });
});

test("a new lease has the latest comments and failures, also after a retry", async () => {
  const { add, task, next, plan, pass, restart } = await team();
  const key = await add({ attempts: 7, backoff: "1s" });
  for (let n = 1; n <= 22; n++) await task("v", "comment", { key, text: `remark ${n}` });
  for (let n = 1; n <= 7; n++) {
    await next("w");
    await task("w", "fail", { key, reason: `fault ${n}` });
    await pass(HOUR);
  }
  await plan("retry", { key });
  restart();
  const { past_failures, comments, comment_count } = await next("v");
  expect(past_failures).toMatchObject(
    [3, 4, 5, 6, 7].map((n) => ({ worker: "w", reason: `fault ${n}` })),
  );
  expect([comment_count, comments.length]).toEqual([22, 20]);
  expect(comments.at(-1)).toMatchObject({ author: "v", text: "remark 22" });
});

test("a schedule can skip while its last task is open", async () => {
  const { task, plan, pass, restart, finish, mail } = await team();
  const count = async () => (await plan("list", { all: true })).tasks.length;
  const schedule = { project, name: "s", title: "sweep", cron: "0 * * * *", skip_if_open: true };
  expect(await task("boss", "schedule.add", schedule)).toMatchObject({ skip_if_open: true });
  await pass(HOUR);
  restart();
  await pass(3 * HOUR);
  expect(await count()).toBe(1);
  await finish("AG-1");
  await pass(HOUR);
  await task("w", "take", { key: "AG-2" });
  await task("w", "fail", { key: "AG-2", reason: "no", final: true });
  await pass(HOUR);
  expect([await count(), await mail("boss")]).toEqual([2, saying(/FAILED.*AG-2/s)]);
});

test.each([
  ["nothing", 0],
  ["take", 1],
  ["heartbeat", 1],
])("a grant that is confirmed by %s and runs out costs %i attempts", async (how, failures) => {
  const { add, task, call, pass, show } = await team();
  await task("w", "next", { project, wait: true, ttl: "1m" });
  const key = await add();
  await pass(1_000);
  if (how === "take") await task("w", "take", { key, ttl: "1m" });
  if (how === "heartbeat") await call("w", "heartbeat", { resource: `task:${key}` });
  await pass(MINUTE);
  expect(await show(key)).toMatchObject({ state: "ready", failures });
});

test.each([
  ["was not", 0],
  ["was", 1],
])("a lease that %s renewed since an outage costs %i attempts", async (renewed, failures) => {
  const { add, next, call, restart, pass, show } = await team();
  const key = await add();
  await next("w", { ttl: "1m" });
  restart(10_000);
  if (renewed === "was") await call("w", "heartbeat", { resource: `task:${key}` });
  await pass(MINUTE);
  expect(await show(key)).toMatchObject({ state: "ready", failures });
});

test("a wait for a task is in nobody's way, so it closes no cycle", async () => {
  const { task, call } = await team();
  for (const thread of ["w", "v"]) await task(thread, "next", { project, wait: true });
  const lock = { resource: "lock:a", reason: "r", wait: true };
  await call("v", "claim", lock);
  expect((await call("w", "claim", lock)).result).toBe("waiting");
});
