import { expect, test } from "vitest";
import { inClaims, openBoard, refused } from "./in-process.ts";

/** So many tasks, all leased by `w`. */
async function holding(count: number) {
  const board = await openBoard();
  const tasks = [];
  for (let i = 0; i < count; i++) {
    await board.add();
    const { key, token } = await board.next("w");
    tasks.push({ key, token, result: i });
  }
  const doneMany = (input) => board.task("w", "done-many", { project: "AG", tasks, ...input });
  return { ...board, tasks, doneMany };
}

test("it finishes each task with its own result, and leases as many, best first", async () => {
  const { add, doneMany, show, call } = await holding(2);
  const later = await add();
  const urgent = await add({ priority: "urgent", blocked_by: ["AG-1", "AG-2"] });
  await add();
  const { done, claimed } = await doneMany({ next: true, ttl: "5m" });
  expect(done).toBe(2);
  expect(claimed).toMatchObject([
    { key: urgent, ttl_ms: 300_000, inputs: [{ result: 0 }, { result: 1 }] },
    { key: later },
  ]);
  expect(await show("AG-2")).toMatchObject({ state: "done", worker: "w", result: 1, lease: null });
  const held = (await call("w", "claims", { mine: true })).map(({ key }) => key);
  expect(held.sort()).toEqual([`task:${later}`, `task:${urgent}`].map(inClaims));
});

test.each([
  ["a stale token", ({ key, token }) => ({ key, token: token - 1 }), "not_held", "AG-2"],
  ["a task twice", () => ({ key: "AG-1" }), "invalid", "AG-1 is listed twice"],
  ["another project's task", () => ({ key: "OTHER-2" }), "invalid", "is not of AG"],
  [
    "a result past the limit",
    ({ key }) => ({ key, result: "x".repeat(32_000) }),
    "limit",
    "32,000",
  ],
])("%s finishes nothing, and leases nothing", async (_, spoil, code, text) => {
  const { add, tasks, doneMany, stateOf } = await holding(2);
  const ready = await add();
  await refused(doneMany({ tasks: [tasks[0], spoil(tasks[1])], next: true }), code, text);
  expect([await stateOf("AG-1"), await stateOf(ready)]).toEqual(["in_progress", "ready"]);
});

test("the leases of one call keep to the caps, and pass no waiter", async () => {
  const { add, doneMany, plan, task, show } = await holding(5);
  await task("patient", "next", { project: "AG", wait: true });
  await plan("cap", { project: "AG", most: 4 });
  await plan("cap", { project: "AG", group: "gpu", most: 2 });
  const keys = [];
  for (const group of ["gpu", "gpu", "gpu", undefined, undefined, undefined]) {
    keys.push(await add({ group, blocked_by: ["AG-1"] }));
  }
  const { claimed } = await doneMany({ next: true });
  expect((await show(keys[0])).lease.holder).toBe("patient");
  expect(claimed.map(({ key }) => key)).toEqual([keys[1], keys[3], keys[4]]);
});
