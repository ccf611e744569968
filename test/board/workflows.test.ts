import { expect, test } from "vitest";
import { BOARD_LIMITS } from "../../packages/base/core/board/task.ts";
import { DAY } from "../../packages/base/core/duration.ts";
import { LIMITS } from "../../packages/base/core/limits.ts";
import { openBoard, refused } from "./in-process.ts";

type Board = Awaited<ReturnType<typeof openBoard>>;

/** Adds steps whose titles are their names. Returns their keys by name. */
async function addSteps({ plan }: Board, steps: Record<string, object>) {
  const tasks = Object.entries(steps).map(([name, step]) => ({ name, title: name, ...step }));
  const added = await plan("add-many", { project: "AG", tasks });
  return Object.fromEntries(tasks.map(({ name }, index) => [name, added[index].key]));
}

/** Does all that can be done, and returns the titles in order. */
async function drain({ next, task }: Board, results: Record<string, unknown> = {}) {
  const titles = [];
  for (let leased = await next("w"); leased; leased = await next("w")) {
    const { key, title } = leased;
    titles.push(title);
    if (results[title] instanceof Error) {
      await task("w", "fail", { key, reason: "no", final: true });
    } else await task("w", "done", { key, result: results[title] });
  }
  return titles;
}

test("one call adds a graph in any order, and a step sees its blockers' results", async () => {
  const board = await openBoard();
  const keys = await addSteps(board, {
    join: { blocked_by: ["left", "Right"] },
    left: {},
    right: {},
  });
  await board.finish(keys.left, { rows: 3 });
  await board.finish(keys.right, "ok");
  expect(await board.next("w")).toMatchObject({
    key: keys.join,
    inputs: [
      { key: keys.left, title: "left", result: { rows: 3 } },
      { key: keys.right, result: "ok" },
    ],
  });
});

test.each([
  [{ a: { blocked_by: ["b"] }, b: { blocked_by: ["a"] } }, "deadlock", "'a', 'b', 'a'"],
  [{ a: {}, b: { blocked_by: ["c"] } }, "invalid", "task 2 ('b'): 'c' is neither"],
  [{ a: {}, b: { priority: "top" } }, "invalid", "task 2 ('b'): --priority"],
  [{ a: {}, b: { when: "a.verdict!=no" } }, "invalid", "Only = compares"],
  [{ a: {}, b: { when: "a.count>=3" } }, "invalid", "Only = compares"],
  [{ a: {}, b: { when: "a.=yes" } }, "invalid", "is not a condition"],
  [{ a: {}, b: { when: "a.ok=true && a.n=1" } }, "invalid", "with one value"],
  [{ a: {}, b: { when: "a='yes' or a='maybe'" } }, "invalid", "with one value"],
  [{ a: {}, b: { when: "a=yes|maybe" } }, "invalid", "with one value"],
  [{ a: {}, b: { when: "a.count=>3" } }, "invalid", "with one value"],
  [{ a: {}, b: { when: "a=^pass" } }, "invalid", "with one value"],
  [{ a: {}, b: { when: "a=pass*" } }, "invalid", "with one value"],
  [{ a: {}, b: { when: 'a.o["y"]=1' } }, "invalid", "is not a condition"],
  [{ a: {}, A: {} }, "invalid", "two tasks are named"],
  [{ a: {}, undo: { compensates: "a" }, b: { blocked_by: ["undo"] } }, "invalid", "may never run"],
])("%j adds nothing", async (steps, code, text) => {
  const board = await openBoard();
  await refused(addSteps(board, steps), code, text);
  expect(await board.add()).toBe("AG-1");
});

test("a chain of 5,000 steps is added, and skipped, without recursion", async () => {
  const board = await openBoard();
  const chain = Array.from({ length: 5_000 }, (_, i) => [
    `s${i}`,
    i > 0 ? { when: `s${i - 1}=go` } : {},
  ]);
  await addSteps(board, Object.fromEntries(chain.reverse()));
  expect(await drain(board)).toEqual(["s0"]);
  expect((await board.plan("project.list"))[0].counts).toMatchObject({ done: 1, cancelled: 4_999 });
});

test("the answer to the largest call fits between servers, under the longest names", async () => {
  const { plan } = await openBoard();
  const tasks = Array(BOARD_LIMITS.tasksPerCall + 1).fill({ title: "x" });
  await refused(plan("add-many", { project: "AG", tasks }), "limit", "5,000 tasks");
  const [added] = await plan("add-many", { project: "AG", tasks: tasks.slice(0, 1) });
  const key = `${"P".repeat(16)}-999999999@${"s".repeat(32)}`;
  const result = Array(BOARD_LIMITS.tasksPerCall).fill({ ...added, key, state: "in_progress" });
  expect(JSON.stringify(result).length).toBeLessThan(LIMITS.frameBytes);
});

test.each([
  ["a.n=1.0", "ready"],
  ["a.n === 1", "ready"],
  ['a.o={"y": [2], "x": null}', "ready"],
  ['a.s="1"', "ready"],
  ['a.n="1"', "ready"],
  ["a.s=1.0", "cancelled"],
  ["a.absent=null", "cancelled"],
])("JSON matches however it is spelled: %s makes a step %s", async (when, state) => {
  const board = await openBoard();
  const keys = await addSteps(board, { a: {}, b: { when } });
  await board.finish(keys.a, { n: 1, s: "1", o: { x: null, y: [2] } });
  expect(await board.stateOf(keys.b)).toBe(state);
});

test.each([
  ["a.verdict == 'approved'", { verdict: "approved" }, "ready"],
  ["a.verdict=“approved”", { Verdict: "Approved\n" }, "ready"],
  ["a.result.verdict=approved", { verdict: "approved" }, "ready"],
  ["a.result=ok", "ok", "ready"],
  ["a.result=ok", { result: "bad" }, "cancelled"],
  ["a.verdict=approved", '{"verdict":"approved"}', "ready"],
  ["a.checks[0].ok=True", { checks: [{ ok: true }] }, "ready"],
  ["a.ok == 'true'", { ok: true }, "ready"],
  ["a=yes", true, "ready"],
  ["a=yes", false, "cancelled"],
  ["a.errors.length=0", { errors: [] }, "ready"],
  ["a.errors.length=0", { errors: ["x"] }, "cancelled"],
  ["a.ok=true", { data: { ok: true } }, "blocked"],
  ["a.retry=true", { ok: true }, "cancelled"],
  ["a='yes, or no'", "yes, or no", "ready"],
  ["a.verdict=approved", { verdict: "rejected", was: "approved" }, "cancelled"],
  ["a.error=timeout", { ok: true }, "cancelled"],
  ["a.verdit=approved", { verdict: "approved" }, "blocked"],
  ["a=approved", { verdict: "approved" }, "blocked"],
  ["a=true", { passed: true }, "blocked"],
  ["a.state=done", undefined, "blocked"],
])("%s is read as it was meant: on %j its step is %s", async (when, result, state) => {
  const board = await openBoard();
  const keys = await addSteps(board, { a: {}, b: { when } });
  await board.finish(keys.a, result);
  expect(await board.stateOf(keys.b)).toBe(state);
});

test("a condition that looks in the wrong place holds up what follows, until someone decides", async () => {
  const board = await openBoard();
  const keys = await addSteps(board, { a: {}, b: { when: "a=ok" }, c: { blocked_by: ["b"] } });
  expect(await drain(board, { a: { tests: "ok" } })).toEqual(["a"]);
  board.restart();
  await board.plan("move", { key: keys.b, state: "ready" });
  expect(await drain(board)).toEqual(["b", "c"]);
});

test("a workflow is added again harmlessly after its start has passed", async () => {
  const board = await openBoard();
  const steps = { a: { unique_key: "a", delay: "2027-03-02" } };
  const keys = await addSteps(board, steps);
  board.restart(3 * DAY);
  expect(await addSteps(board, steps)).toEqual(keys);
  await refused(board.add({ delay: "2027-03-02" }), "invalid", "has passed");
});

test("results beyond what a lease carries are marked as omitted", async () => {
  const board = await openBoard();
  const blocked_by = [];
  for (let i = 0; i < 5; i++) blocked_by.push(await board.add());
  for (const key of blocked_by) await board.finish(key, "x".repeat(30_000));
  await board.add({ blocked_by });
  expect((await board.next("w")).inputs.map(({ omitted }) => omitted)).toEqual([
    false,
    false,
    false,
    false,
    true,
  ]);
});

test("a step runs only on its result, and what joins the branches runs either way", async () => {
  const board = await openBoard();
  const keys = await addSteps(board, {
    check: {},
    ship: { when: "check.verdict=approved" },
    rework: { when: "check.verdict=rejected" },
    count: { when: "check.faults=0" },
    report: { blocked_by: ["ship", "rework"] },
  });
  expect(await drain(board, { check: { verdict: "approved", faults: 0 } })).toEqual([
    "check",
    "ship",
    "count",
    "report",
  ]);
  expect(await board.show(keys.rework)).toMatchObject({
    state: "cancelled",
    reason: expect.stringContaining("skipped"),
  });
  expect(await board.stateOf(await board.add({ when: `${keys.check}.verdict=late` }))).toBe(
    "cancelled",
  );
});

test("a step waits for its signal, which may come before its turn", async () => {
  const board = await openBoard();
  const keys = await addSteps(board, {
    build: { signal: "go" },
    ship: { blocked_by: ["build"], signal: "approved" },
  });
  await refused(
    board.plan("signal", { key: keys.ship, name: "go" }),
    "conflict",
    "the signal approved",
  );
  await board.plan("signal", { key: keys.ship, name: "Approved", payload: { by: "lead" } });
  expect(await drain(board)).toEqual([]);
  await board.plan("signal", { key: keys.build, name: "go" });
  await board.finish(keys.build);
  expect((await board.next("w")).signal).toEqual({
    name: "approved",
    received: true,
    payload: { by: "lead" },
  });
});

const SAGA = {
  unreserve: { compensates: "reserve" },
  refund: { compensates: "charge" },
  recall: { compensates: "ship" },
  reserve: {},
  charge: { blocked_by: ["reserve"] },
  ship: { blocked_by: ["charge"] },
  thank: { blocked_by: ["ship"] },
};

test("when a step fails, those before it are undone, the last first", async () => {
  const board = await openBoard();
  const keys = await addSteps(board, SAGA);
  await refused(
    board.plan("move", { key: keys.refund, state: "ready" }),
    "conflict",
    "is a compensation",
  );
  await board.finish(keys.reserve);
  await board.finish(keys.charge, { receipt: 7 });
  expect(await drain(board, { ship: new Error() })).toEqual(["ship", "refund", "unreserve"]);
  expect(await board.show(keys.refund)).toMatchObject({ blocked_by: [keys.charge] });
  expect([await board.stateOf(keys.recall), await board.stateOf(keys.thank)]).toEqual([
    "cancelled",
    "cancelled",
  ]);
  await refused(board.plan("retry", { key: keys.ship }), "conflict", "rolled back");
});

test("when no step fails, no compensation runs or stays open", async () => {
  const board = await openBoard();
  await addSteps(board, SAGA);
  expect(await drain(board)).toEqual(["reserve", "charge", "ship", "thank"]);
  expect((await board.plan("list")).tasks).toEqual([]);
});

test("a rollback waits for a step that is under way, and undoes that too", async () => {
  const board = await openBoard();
  const keys = await addSteps(board, { slow: {}, quick: {}, undo: { compensates: "slow" } });
  await board.task("other", "take", { key: keys.slow });
  expect(await drain(board, { quick: new Error() })).toEqual(["quick"]);
  await board.task("other", "done", { key: keys.slow, result: "made" });
  expect(await board.next("w")).toMatchObject({ key: keys.undo, inputs: [{ result: "made" }] });
});

test("a step that is set aside during a rollback is cancelled, and the answer says so", async () => {
  const board = await openBoard();
  const keys = await addSteps(board, { slow: {}, quick: {}, undo: { compensates: "slow" } });
  await board.task("other", "take", { key: keys.slow });
  await drain(board, { quick: new Error() });
  const answer = await board.task("other", "block", { key: keys.slow, reason: "stuck" });
  expect(answer.state).toBe("cancelled");
  expect(await board.show(keys.slow)).toMatchObject(answer);
});
