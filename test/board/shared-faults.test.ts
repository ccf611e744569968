import { expect, test } from "vitest";
import { SECOND } from "../../packages/base/core/index.ts";
import { openCluster, type Simulated } from "./simulated.ts";

const AG = { project: "AG" };
const stateOf = ({ cluster }: Simulated) => cluster.active.relay.term.state;

/** With such short segments, closed tasks soon leave the relay's memory. */
async function withArchivedTasks(count: number) {
  const world = await openCluster(1, { batchBytes: 2_000 });
  const { a, plan, pass } = world;
  await plan(a, "share", AG);
  const archive = async (...names: string[]) => {
    const tasks = names.map((name) => ({ title: name, unique_key: name }));
    const added = await plan(a, "add-many", { ...AG, tasks });
    for (const { key } of added) await plan(a, "move", { key, state: "cancelled" });
    for (let i = 0; i < 40; i++) await plan(a, i % 2 ? "resume" : "pause", AG);
    await pass(SECOND);
    const state = stateOf(world);
    const { memory } = state.board(state.projects.get("AG@a").board);
    expect(added.filter(({ key }) => memory.tasks.has(Number(key.slice(3))))).toEqual([]);
  };
  await archive(...Array.from({ length: count }, (_, i) => `old ${i + 1}`));
  return { ...world, archive };
}

test("a verb finds the closed tasks that the relay has let go of", async () => {
  const { b, c, plan, call } = await withArchivedTasks(6);
  await plan(b, "add", { ...AG, title: "after", blocked_by: ["AG-1", "AG-2"] });
  const { claimed } = await call(c, "t", "task.next", AG);
  expect(claimed.inputs).toMatchObject([{ title: "old 1" }, { title: "old 2" }]);
  await plan(c, "comment", { key: "AG-3", text: "late" });
  await plan(b, "move", { key: "AG-4", state: "ready" });
  expect((await call(c, "t", "task.next", AG)).claimed.key).toBe("AG-4@a");
  expect((await plan(b, "show", { key: "AG-3" })).comments).toMatchObject([{ text: "late" }]);
});

test("a unique key holds, though the caller's copy is older than its archived task", async () => {
  const { b, plan, cutOff, archive, cluster } = await withArchivedTasks(1);
  cutOff(b);
  await archive("Caf\u00e9");
  b.uplink.unreachable.delete(cluster.relays[0]);
  const { link, copies } = b.program.services;
  await cluster.scheduler.runUntil(() => link.up !== undefined);
  expect(copies.copyOf("AG@a").project.task(2)).toBeUndefined();
  const tasks = ["Cafe\u0301", "old 1", "new"].map((unique_key) => ({ title: "x", unique_key }));
  expect(await plan(b, "add-many", { ...AG, tasks })).toMatchObject([
    { key: "AG-2@a", duplicate: true },
    { key: "AG-1@a", duplicate: true },
    { key: "AG-3@a", duplicate: false },
  ]);
});

test("a task that was pruned before the share does not exist", async () => {
  const { a, b, add, plan, call, answer, pass } = await openCluster();
  await plan(a, "move", { key: (await add(a, "pruned")).key, state: "cancelled" });
  await pass(10 * SECOND);
  expect(await call(a, null, "server.prune", { older_than: "1s" })).toMatchObject({ tasks: 1 });
  await plan(a, "share", AG);
  expect(await answer(b, null, "task.comment", { key: "AG-1", text: "x" })).toMatchObject({
    error: { code: "not_found" },
  });
});

test("the relay forgets a first answer once its server has it", async () => {
  const world = await openCluster();
  const { a, b, plan, pass } = world;
  await plan(a, "share", AG);
  const add = () => plan(b, "add", { ...AG, title: "once", idempotency_key: "k" });
  const first = await add();
  expect(stateOf(world).table("answer").size).toBe(1);
  await pass(2 * SECOND);
  expect([stateOf(world).table("answer").size, await add()]).toEqual([0, first]);
});

test("mail that comes twice does not bring back a lease that its thread has released", async () => {
  const { a, b, add, plan, call, answer, pass } = await openCluster();
  await add(a, "passed on");
  await plan(a, "share", AG);
  await call(a, "t", "task.next", AG);
  await pass(SECOND);
  // The relay hears neither that the mail is stored, nor of the release.
  b.uplink.cable.up.silent = true;
  await call(a, "t", "task.pass", { key: "AG-1", to: "u@b", done: "half", next: "the rest" });
  await pass(100);
  const resource = "task:AG-1@a";
  expect(await answer(b, "u", "release", { resource })).toMatchObject({
    error: { message: expect.stringContaining("You no longer hold it") },
  });
  await pass(5 * SECOND);
  expect(await call(b, "u", "watch", { resource })).toMatchObject({ state: "none" });
  expect(await plan(b, "show", { key: "AG-1" })).toMatchObject({ state: "ready", failures: 0 });
});

test("a thread that is archived while its call is at the relay keeps no lease", async () => {
  const { a, b, add, plan, call, cluster, pass } = await openCluster();
  await add(a, "work");
  await plan(a, "share", AG);
  await plan(b, "list", AG);
  b.uplink.cable.down.stall(SECOND);
  const next = b.call("stranger", "task.next", AG);
  await pass(100);
  expect((await plan(a, "show", { key: "AG-1" })).lease.holder).toBe("stranger@b");
  await call(b, null, "thread.archive", { thread: "stranger" });
  await cluster.finish(next);
  await pass(SECOND);
  expect(await plan(a, "show", { key: "AG-1" })).toMatchObject({ state: "ready", failures: 0 });
  expect(await call(b, null, "claims")).toEqual([]);
});

test("a thread is told when a late withdrawal ends a lease that was passed to it since", async () => {
  const { a, b, add, plan, call, answer, cluster, pass, heard } = await openCluster();
  const [key, resource] = ["AG-1@a", "task:AG-1@a"];
  await add(a, "work");
  await plan(a, "share", AG);
  await plan(b, "list", AG);
  b.uplink.cable.down.silent = true;
  for (const relay of cluster.relays) b.uplink.unreachable.add(relay);
  expect(await answer(b, "u", "task.next", AG)).toMatchObject({ exit_code: 69 });
  b.uplink.mend();
  b.uplink.tamper = (text) => {
    if (text.includes('"synced"')) b.uplink.cable.up.stall(SECOND);
    return text;
  };
  await cluster.scheduler.runUntil(() => b.program.services.link.up !== undefined);
  await call(a, "t", "release", { resource, force: true, reason: "an orphan" });
  await call(a, "t", "task.take", { key });
  await call(a, "t", "task.pass", { key, to: "u@b", done: "half", next: "the rest" });
  await pass(2 * SECOND);
  expect(await plan(a, "show", { key })).toMatchObject({ state: "ready" });
  expect(await call(b, "u", "watch", { resource })).toMatchObject({ state: "none" });
  expect(heard(b, "u").join()).toMatch(/GRANTED.*LOST/s);
});
