import fc from "fast-check";
import { expect, test } from "vitest";
import { PRIORITIES } from "../../packages/base/core/board/task.ts";
import { HOUR, MINUTE, SECOND } from "../../packages/base/core/duration.ts";
import { inClaims, openBoard, refused } from "./in-process.ts";

test("next gives each seeker the best task that suits it, also after a restart", async () => {
  const { plan, task, add, next, restart } = await openBoard();
  const some = (...names: string[]) => fc.subarray(names);
  const planned = fc.record({
    priority: fc.constantFrom(...PRIORITIES),
    labels: some("a", "b"),
    requires: some("gpu"),
    assignee: fc.constantFrom(undefined, undefined, "plain", "able"),
  });
  const seeker = fc.record({ thread: fc.constantFrom("plain", "able"), labels: some("a", "b") });
  await task("plain", "capabilities");
  await task("able", "capabilities", { capabilities: ["GPU"] });
  let projects = 0;
  const property = fc.asyncProperty(
    fc.array(fc.oneof(planned, seeker), { size: "medium" }),
    async (moves) => {
      const project = `P${++projects}`;
      await plan("project.add", { project });
      let open = [];
      for (const [index, move] of moves.entries()) {
        if (index === 20) restart();
        if ("priority" in move) {
          open.push({ ...move, key: await add({ project, ...move }) });
          continue;
        }
        const [best] = open
          .filter(({ assignee = move.thread }) => assignee === move.thread)
          .filter(({ requires }) => requires.length === 0 || move.thread === "able")
          .filter(({ labels }) => move.labels.every((label) => labels.includes(label)))
          .sort((a, b) => PRIORITIES.indexOf(a.priority) - PRIORITIES.indexOf(b.priority));
        expect((await next(move.thread, { project, labels: move.labels }))?.key).toBe(best?.key);
        open = open.filter((other) => other !== best);
      }
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 30 });
});

test("a lease is the ordinary claim, which cannot be taken plainly", async () => {
  const { call, task, add, next, show, pass } = await openBoard();
  const key = await add();
  await refused(next("w", { ttl: "25h" }), "invalid", "from 1s to 1d");
  const { token } = await next("w", { ttl: "24h" });
  await pass(23 * HOUR);
  expect((await call("w", "heartbeat", { resource: "TASK:ag-1" })).claim).toMatchObject({
    token,
    expires: "2027-03-03T11:00:00.000Z",
  });
  expect(await call(null, "claims")).toMatchObject([
    { key: inClaims("task:AG-1"), holder: "w", token },
  ]);
  await refused(task("other", "take", { key }), "busy", "leased to w");
  for (const resource of ["task:AG-1", "Task:ag-001", "task:AG-2"]) {
    for (const shared of [false, true]) {
      await refused(
        call("other", "claim", { resource, shared, reason: "x" }),
        "invalid",
        "task next AG",
      );
    }
  }
  await call("w", "release", { resource: "task:AG-1" });
  expect(await show(key)).toMatchObject({ state: "ready", failures: 0, actionable: true });
  expect((await next("other")).token).toBeGreaterThan(token);
});

test("a project cannot start under a plain claim on one of its keys", async () => {
  const { call, plan } = await openBoard();
  await call("w", "claim", { resource: "task:mx-1", reason: "x" });
  await refused(plan("project.add", { project: "MX" }), "conflict", "w has a claim");
});

test("expiry and failure back off, doubling, and then make a dead letter", async () => {
  const { plan, task, add, next, show, pass, mail, restart } = await openBoard();
  const key = await add({ backoff: "1m" });
  await next("slow", { ttl: "5s" });
  await pass(5 * SECOND);
  expect(await mail("slow")).toEqual([expect.stringContaining("EXPIRED")]);
  await refused(task("slow", "done", { key }), "not_held", "it is ready");
  await pass(MINUTE - 1);
  expect(await next("w")).toBeNull();
  await pass(1);
  expect((await next("w")).attempt).toBe(2);
  await task("w", "fail", { key, reason: "no" });
  restart(2 * MINUTE - SECOND);
  expect(await next("w")).toBeNull();
  await pass(SECOND);
  await next("w", { ttl: "5s" });
  await pass(MINUTE);
  expect((await plan("list", { states: ["failed"] })).tasks).toMatchObject([{ key }]);
  await plan("retry", { key });
  expect((await next("w")).attempt).toBe(1);
  await task("w", "fail", { key, reason: "never", final: true });
  expect(await show(key)).toMatchObject({ state: "failed", reason: "never" });
});

test("a token keeps a thread's stale run from submitting on its new lease", async () => {
  const { task, add, next, show } = await openBoard();
  const key = await add();
  const stale = await next("w");
  await task("w", "release", { key });
  const { token } = await next("w");
  await refused(
    task("w", "done", { key, token: stale.token, result: 1 }),
    "not_held",
    "that token",
  );
  await task("w", "done", { key, token, result: 2 });
  await refused(task("w", "done", { key, token, result: 3 }), "not_held", "it is done, from w");
  expect((await show(key)).result).toBe(2);
});

test("archiving a worker, or forcing its claim, gives the task back at once", async () => {
  const { call, add, next, mail } = await openBoard();
  const key = await add();
  await next("a");
  await call(null, "thread.archive", { thread: "a" });
  expect(await next("b")).toMatchObject({ key, attempt: 1 });
  await call("c", "release", { resource: "task:AG-1", force: true, reason: "stuck" });
  expect(await mail("b")).toEqual([expect.stringContaining("FORCED")]);
  expect(await next("c")).toMatchObject({ key, attempt: 1 });
});

test("a lease whose answer is never written out is given back", async () => {
  const { exchange, add, next, pass } = await openBoard();
  const key = await add();
  (await exchange("gone", "task.next", { project: "AG" })).handover?.abandoned();
  await pass(0);
  expect(await next("w")).toMatchObject({ key, attempt: 1 });
});

test("waiters are woken with a task in turn, and nobody passes them", async () => {
  const { call, task, add, next, show, mail, pass, restart } = await openBoard();
  const wait = async (thread: string, input = {}) =>
    (await task(thread, "next", { project: "AG", wait: true, ...input })).waiting;
  expect([
    await wait("picky", { labels: ["ui"], max_wait: "1h" }),
    await wait("gone"),
    await wait("b"),
    await wait("c"),
    await wait("b"),
  ]).toEqual([1, 2, 3, 4, 3]);
  await call(null, "thread.archive", { thread: "gone" });
  restart();
  const [first, passer] = await Promise.all([add(), next("passer")]);
  expect(passer).toBeNull();
  expect(await mail("b")).toEqual([expect.stringMatching(/GRANTED.*task take AG-1 --ttl 30m/)]);
  // A grant that is never confirmed passes on.
  await pass(11 * MINUTE);
  expect((await show(first)).lease.holder).toBe("c");
  expect((await task("c", "take", { key: first, ttl: "2h" })).claimed.ttl_ms).toBe(2 * HOUR);
  await pass(HOUR);
  expect(await mail("picky")).toEqual([expect.stringContaining("WAIT ENDED")]);
  expect((await show(first)).lease.holder).toBe("c");
});

test("a pause and the caps hold tasks back, and lifting them serves the waiters", async () => {
  const { plan, task, add, next, mail } = await openBoard();
  const project = "AG";
  const keys = [await add({ group: "db" }), await add({ group: "db" }), await add(), await add()];
  await plan("cap", { project, most: 1, group: "db" });
  await plan("cap", { project, most: 2 });
  expect([(await next("a")).key, (await next("b")).key, await next("c")]).toEqual([
    keys[0],
    keys[2],
    null,
  ]);
  await refused(task("c", "take", { key: keys[3] }), "busy", "cap of 2");
  expect((await task("b", "done", { key: keys[2], next: true })).claimed.key).toBe(keys[3]);
  await plan("pause", { project });
  await task("c", "next", { project, wait: true });
  await task("a", "block", { key: keys[0], reason: "no password" });
  expect(await mail("c")).toEqual([]);
  await plan("resume", { project });
  expect(await mail("c")).toEqual([expect.stringContaining("task:AG-2")]);
});

test("a delayed start waits, and a unique key adds once", async () => {
  const { plan, add, next, pass, finish } = await openBoard();
  const [soon, later] = [
    await add({ delay: "90s", unique_key: "k" }),
    await add({ delay: "2027/03/01 13:00" }),
  ];
  expect(await next("w")).toBeNull();
  await pass(90 * SECOND);
  await finish(soon);
  expect(await next("w")).toBeNull();
  expect(await plan("add", { project: "AG", title: "again", unique_key: "k" })).toMatchObject({
    key: soon,
    duplicate: true,
  });
  await pass(HOUR);
  expect((await next("w")).key).toBe(later);
});

test("a schedule adds a task at each occurrence, and one for all that it missed", async () => {
  const { plan, pass, restart } = await openBoard();
  const schedule = { project: "AG", name: "hourly", title: "sweep", cron: "0 * * * *" };
  const count = async () => (await plan("list")).tasks.length;
  for (const bad of [{ cron: "61 * * * *" }, { timezone: "Mars/Base" }, { cron: "0 0 31 2 *" }]) {
    await refused(plan("schedule.add", { ...schedule, ...bad }), "invalid", "is not a schedule");
  }
  await refused(plan("schedule.add", { ...schedule, timezone: "" }), "invalid", "is empty");
  await refused(plan("schedule.add", { ...schedule, priority: "top" }), "invalid", "--priority");
  expect((await plan("schedule.add", { ...schedule, timezone: "Asia/Kolkata" })).next).toBe(
    "2027-03-01T12:30:00.000Z",
  );
  await pass(2 * HOUR);
  expect(await count()).toBe(2);
  restart(10 * HOUR);
  expect(await count()).toBe(3);
  await plan("schedule.remove", { project: "AG", name: "hourly" });
  await pass(2 * HOUR);
  expect(await count()).toBe(3);
});

test.each([
  [{ timezone: "BST" }, "name the zone by a place"],
  [{ timezone: "est" }, "name the zone by a place"],
  [{ timezone: "Etc/GMT+2" }, "is reversed"],
  [{ cron: "0 9 ? * 2" }, "Quartz"],
  [{ cron: "0 9 * * ? *" }, "EventBridge"],
  [{ cron: "cron(0 9 ? * MON-FRI *)" }, "EventBridge"],
  [{ cron: "0 0 9 ? * 2-6" }, "Quartz"],
  [{ cron: "0 9 */2 * MON" }, "Restrict only one"],
])("the schedule %j would be misread, and is refused", async (timing, cause) => {
  const { plan } = await openBoard();
  const schedule = { project: "AG", name: "s", title: "t", cron: "0 0 9 ? * TUE#1" };
  await refused(plan("schedule.add", { ...schedule, ...timing }), "invalid", cause);
  expect((await plan("schedule.add", schedule)).next).toBe("2027-03-02T09:00:00.000Z");
});

test.each([false, true])("a schedule recovers from a wrong clock (restart: %s)", async (stops) => {
  const { plan, pass, restart, setClock } = await openBoard();
  const count = async () => (await plan("list")).tasks.length;
  await plan("schedule.add", { project: "AG", name: "s", title: "t", cron: "0 * * * *" });
  setClock(new Date("2028-03-01T12:10Z"));
  await pass(10_000);
  expect(await count()).toBe(1);
  setClock(new Date("2027-03-01T12:10Z"));
  if (stops) restart();
  await pass(HOUR);
  expect(await count()).toBe(2);
  // A small step back does not repeat 13:00.
  setClock(new Date("2027-03-01T12:55Z"));
  await pass(HOUR);
  expect(await count()).toBe(2);
});
