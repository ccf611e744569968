import { expect, test } from "vitest";
import { inClaims, openBoard, refused } from "./in-process.ts";

test("a typo never creates a project, and keys ignore letter case", async () => {
  const { plan, add, show } = await openBoard();
  await refused(add({ project: "GA" }), "not_found", "task project add GA");
  await refused(plan("project.add", { project: "ag" }), "conflict", "exists already");
  expect(await add({ project: " ag ", priority: "HIGH", labels: ["API", "api"] })).toBe("AG-1");
  expect(await show("task:ag-01")).toMatchObject({
    state: "ready",
    priority: "high",
    labels: ["api"],
  });
  expect((await show(await add({ backlog: true }))).state).toBe("backlog");
  expect(await plan("project.list")).toMatchObject([
    { key: "AG", counts: { ready: 1, backlog: 1 } },
  ]);
});

test.each([
  [{ title: " " }, "invalid", "--title is empty"],
  [{ title: "x".repeat(201) }, "limit", "200 characters"],
  [{ kind: "chore" }, "invalid", "epic, story"],
  [{ labels: ["a,b"] }, "invalid", "one word"],
  [{ payload: "x".repeat(32_001) }, "limit", "--payload"],
  [{ delay: "03/04/2027" }, "invalid", "year first"],
  [{ blocked_by: ["AG-9"] }, "not_found", "no task AG-9"],
  [{ blocked_by: ["XY-1"] }, "invalid", "within one project"],
  [{ kind: "subtask" }, "invalid", "without --parent"],
  [{ when: "AG-1" }, "invalid", "not a condition"],
])("%j is refused, and uses up no number", async (fields, code, text) => {
  const { add } = await openBoard();
  await refused(add(fields), code, text);
  expect(await add()).toBe("AG-1");
});

test("an epic counts all its descendants, closes after them and reopens before them", async () => {
  const { plan, add, show, finish, next } = await openBoard();
  const epic = await add({ kind: "epic" });
  const story = await add({ kind: "story", parent: epic, estimate: 0.1 });
  const [one, two] = [
    await add({ parent: story, estimate: 0.2 }),
    await add({ parent: story, estimate: 5 }),
  ];
  await refused(add({ parent: one }), "invalid", "cannot be under AG-3 (subtask)");
  await refused(add({ kind: "subtask", parent: epic }), "invalid", "cannot be under");
  await refused(plan("move", { key: epic, state: "cancelled" }), "conflict", "open children");
  await refused(finish(story), "conflict", "waits for its children");

  await finish(one);
  await plan("move", { key: two, state: "cancelled" });
  expect((await show(epic)).progress).toEqual({
    total: 3,
    done: 1,
    cancelled: 1,
    estimate: 0.3,
    estimate_done: 0.2,
  });
  await finish(story);
  expect(await next("w")).toBeNull();
  await plan("move", { key: epic, state: "done" });
  await refused(add({ parent: epic }), "conflict", "reopens before");
  await refused(plan("move", { key: one, state: "ready" }), "conflict", "task move AG-2 ready");
  for (const key of [epic, story, one]) await plan("move", { key, state: "ready" });
  expect((await show(epic)).progress).toMatchObject({ total: 3, done: 0 });
});

test("moving a story moves its subtasks' share of the progress", async () => {
  const { plan, add, show } = await openBoard();
  const [from, to] = [await add({ kind: "epic" }), await add({ kind: "epic" })];
  const key = await add({ parent: from });
  await add({ parent: key });
  await plan("edit", { key, expected_revision: 1, parent: to });
  expect([(await show(from)).progress, (await show(to)).progress.total]).toEqual([null, 2]);
});

test("blocking and parentage together stay acyclic", async () => {
  const { plan, add } = await openBoard();
  const a = await add();
  const b = await add({ blocked_by: [a] });
  const c = await add({ blocked_by: [b] });
  await refused(
    plan("link", { key: c, type: "blocks", other: a }),
    "deadlock",
    "AG-3, AG-2, AG-1, AG-3",
  );
  await refused(plan("link", { key: a, type: "blocks", other: a }), "conflict", "itself");
  await refused(add({ parent: a, blocked_by: [c] }), "deadlock", "cycle");
  await refused(
    plan("edit", { key: c, expected_revision: 1, kind: "subtask", parent: a }),
    "deadlock",
    "cycle",
  );
  await plan("unlink", { key: b, type: "blocked-by", other: a });
  await plan("link", { key: c, type: "blocks", other: a });
});

test("a cancelled blocker is resolved, and a reopened one blocks again", async () => {
  const { plan, task, add, next } = await openBoard();
  const blocker = await add({ backlog: true });
  const key = await add({ blocked_by: [blocker] });
  expect(await next("w")).toBeNull();
  await plan("move", { key: blocker, state: "cancelled" });
  expect((await next("w")).key).toBe(key);
  await plan("move", { key: blocker, state: "backlog" });
  await refused(task("w", "done", { key }), "conflict", "blockers that are open");
});

test("links show at both ends", async () => {
  const { plan, add, show } = await openBoard();
  const [key, other] = [await add(), await add()];
  for (const type of ["relates to", "duplicates", "duplicates"]) {
    await plan("link", { key, type, other });
  }
  expect(await show(key)).toMatchObject({ relates_to: [other], duplicates: [other] });
  expect(await show(other)).toMatchObject({
    relates_to: [key],
    duplicated_by: [key],
    actionable: true,
  });
});

test("a stale edit is refused with the current task", async () => {
  const { plan, add, show } = await openBoard();
  const key = await add({ labels: ["old"] });
  await plan("comment", { key, text: "a comment makes no edit stale" });
  await plan("edit", { key, expected_revision: 1, title: "first", clear: ["labels"] });
  await expect(plan("edit", { key, expected_revision: 1, title: "second" })).rejects.toMatchObject({
    code: "conflict",
    details: { task: { revision: 2, title: "first" } },
  });
  expect(await show(key)).toMatchObject({ title: "first", labels: [] });
});

test("only its holder changes a leased task, but anyone comments or assigns it away", async () => {
  const { task, add, next, show, mail } = await openBoard();
  const [key, other] = [await add(), await add()];
  const { revision } = await next("holder");
  for (const [verb, input] of [
    ["edit", { expected_revision: revision, title: "mine" }],
    ["move", { state: "cancelled" }],
    ["link", { type: "blocked_by", other }],
    ["assign", { nobody: true }],
  ] as const)
    await refused(task("other", verb, { key, ...input }), "forbidden", "leased to holder");
  await task("holder", "edit", { key, expected_revision: revision, title: "better" });
  await task("other", "comment", { key, text: "one\r\ntwo" });
  await task("other", "assign", { key, to: "other" });
  expect(await show(key)).toMatchObject({
    state: "ready",
    lease: null,
    comments: [{ author: "other", text: "one\ntwo" }],
  });
  const by = inClaims("other");
  expect(await mail("holder")).toEqual([
    expect.stringContaining(`FORCED: ${by} released your claim (assigned to ${by})`),
  ]);
  await refused(task("holder", "done", { key }), "not_held", "it is ready");
});

test("a task is finished through its lease or a review, and by no other move", async () => {
  const { plan, task, add, next, show } = await openBoard();
  const key = await add();
  for (const state of ["done", "in progress"]) {
    await refused(plan("move", { key, state }), "conflict", "task take AG-1");
  }
  await refused(plan("move", { key, state: "in-review" }), "conflict", "task workflow");
  await next("w");
  await task("w", "review", { key, evidence: "pr 7" });
  await refused(task("w", "done", { key }), "not_held", "in review");
  await task("reviewer", "move", { key, state: "done" });
  expect(await show(key)).toMatchObject({ state: "done", worker: "w", evidence: "pr 7" });
});

test("a sprint is filled and completed, and its open tasks move on", async () => {
  const { plan, add, finish } = await openBoard();
  const project = "AG";
  const keys = [await add(), await add(), await add()];
  for (const name of ["one", "two"]) await plan("sprint.add", { project, name });
  await refused(plan("sprint.fill", { project, name: "on", keys }), "not_found", "no sprint on");
  await plan("sprint.fill", { project, name: "One", keys });
  await plan("sprint.fill", { project, name: "one", keys: [keys[2]], remove: true });
  await finish(keys[0]);
  expect(await plan("sprint.complete", { project, name: "one", into: "two" })).toMatchObject({
    tasks: 1,
    done: 1,
    carried_over: 1,
  });
  expect((await plan("list", { project, sprint: "two" })).tasks).toMatchObject([{ key: keys[1] }]);
  await refused(plan("sprint.fill", { project, name: "one", keys }), "conflict", "is completed");
});
