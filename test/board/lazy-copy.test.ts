import { expect, test } from "vitest";
import { resultOf } from "../simulator/history.ts";
import type { Machine } from "../simulator/world/machine.ts";
import { openCluster } from "./simulated.ts";

// A copy is written lazily. Here its server dies before, or just after, it has shown what it pulled.

const AG = { project: "AG" };
const ADDED = { type: "bus.task.added" };

const rowsOn = ({ disk }: Machine) => disk.db.prepare("SELECT title FROM tasks").pluck().all();

/** The copy on `a` has a task that is not on disk yet. */
async function withUnsyncedTask() {
  const world = await openCluster();
  const { a, b, cluster, plan, pass } = world;
  await plan(a, "share", AG);
  await pass(2_000);
  void b.call(null, "task.add", { ...AG, title: "first" });
  await cluster.scheduler.runUntil(() => rowsOn(a).length > 0);
  const dieAfter = (op: string, input: Record<string, unknown>) =>
    cluster.finish(a.call(null, op, input).finally(() => a.crash())).then(resultOf);
  return { ...world, dieAfter };
}

test("an add waits for no sync of the copy, and what a crash loses is pulled again, once", async () => {
  const { a, call, dieAfter, pass, titles } = await withUnsyncedTask();
  await dieAfter("task.add", { ...AG, title: "second" });
  expect(rowsOn(a)).toEqual([]);
  a.start();
  await pass(1_000);
  expect(await titles(a)).toEqual(["first", "second"]);
  const { entries } = await call(a, null, "events", ADDED);
  expect(entries.map(({ envelope }) => envelope.ref)).toEqual(["task:AG-1", "task:AG-2"]);
});

test("an event that was shown keeps its number", async () => {
  const { a, call, dieAfter, pass } = await withUnsyncedTask();
  const { entries } = await dieAfter("events", ADDED);
  expect(entries).toHaveLength(1);
  a.start();
  await pass(1_000);
  expect((await call(a, null, "events", ADDED)).entries).toEqual(entries);
});

test.each([
  ["task.list", AG],
  ["task.cap", { ...AG, most: 3 }],
])("what %s shows of the copy is on disk", async (op, input) => {
  const { a, dieAfter } = await withUnsyncedTask();
  expect(await dieAfter(op, input)).toBeDefined();
  expect(rowsOn(a)).toEqual(["first"]);
});
