import { expect, test } from "vitest";
import { openCluster, type Simulated } from "./simulated.ts";

const AG = { project: "AG" };

/** Something of each kind that a project stores. */
async function fill({ a, call, plan }: Simulated) {
  const boss = (verb: string, input: object) => call(a, "t", `task.${verb}`, input);
  await boss("add", { ...AG, title: "epic", kind: "epic" });
  await boss("add", { ...AG, title: "schema", parent: "AG-1", unique_key: "once", labels: ["db"] });
  await boss("add", { ...AG, title: "backfill", blocked_by: ["AG-2"], assignee: "u" });
  await boss("add", { ...AG, title: "flaky", payload: { n: 1 }, backoff: "1h" });
  await boss("comment", { key: "AG-2", text: "mind the index" });
  await boss("take", { key: "AG-2" });
  await boss("done", { key: "AG-2", result: [1], evidence: "landed" });
  await boss("take", { key: "AG-4" });
  await boss("fail", { key: "AG-4", reason: "timed out" });
  await plan(a, "sprint.add", { ...AG, name: "one" });
  await plan(a, "sprint.fill", { ...AG, name: "one", keys: ["AG-2", "AG-3"] });
  await boss("schedule.add", {
    ...AG,
    name: "yearly",
    cron: "0 0 1 1 *",
    title: "x",
    assignee: "u",
  });
  await plan(a, "cap", { ...AG, most: 3 });
}

async function everything({ plan }: Simulated, machine: Simulated["a"]) {
  const keys = ["AG-1", "AG-2", "AG-3", "AG-4"];
  const reads: [string, object][] = [
    ["list", { ...AG, all: true }],
    ["list", { assignee: "u@a" }],
    ["search", { query: "index OR assignee:u@a" }],
    ["board", AG],
    ["sprint.list", AG],
    ["schedule.list", {}],
    ...keys.flatMap((key): [string, object][] => [
      ["show", { key }],
      ["history", { key }],
    ]),
  ];
  const results = [];
  for (const [verb, input] of reads) results.push(await plan(machine, verb, input));
  return results;
}

test("a project reads the same after it is shared, on any server, and after it is unshared", async () => {
  const world = await openCluster();
  const { a, b, plan, stored } = world;
  await fill(world);
  const before = await everything(world, a);

  expect(await plan(a, "share", AG)).toMatchObject({ key: "AG", shared: true, cap: 3 });
  expect(stored(a)).toEqual(["AG@a"]);
  expect(await everything(world, a)).toEqual(before);
  const elsewhere = await everything(world, b);
  expect(elsewhere[0].tasks[2]).toMatchObject({ key: "AG-3@a", assignee: "u@a" });
  expect(JSON.parse(JSON.stringify(elsewhere).replaceAll("@a", ""))).toEqual(before);

  expect(await plan(a, "unshare", AG)).toMatchObject({ key: "AG", shared: false });
  expect(await everything(world, a)).toEqual(before);
  const repeat = await plan(a, "add", { ...AG, title: "schema", unique_key: "once" });
  expect(repeat).toMatchObject({ key: "AG-2", duplicate: true });
  await world.pass(1_000);
  expect([stored(a), stored(b)]).toEqual([["AG"], []]);
  for (const table of ["tasks", "task_comments", "task_unique_keys", "task_text", "sprints"]) {
    expect(b.disk.db.prepare(`SELECT count(*) FROM ${table}`).pluck().get(), table).toBe(0);
  }
  expect(await world.answer(b, null, "task.list", { project: "AG@a" })).toMatchObject({
    error: { code: "not_found", message: expect.stringContaining("it is local on a") },
  });
});

test("with the relay away a read is answered at once from the copy, and says how old that is", async () => {
  const { a, b, relay, cluster, add, plan, pass, answer } = await openCluster();
  await add(a, "one");
  await plan(a, "share", AG);
  await pass(60_000);
  expect(await answer(b, null, "task.list", AG)).toMatchObject({ notes: [] });
  relay.crash();
  await pass(120_000);
  b.crash();
  b.start();
  await pass(100);
  const start = cluster.scheduler.now;
  for (const [verb, input] of Object.entries({ list: AG, show: { key: "AG-1" }, board: AG })) {
    expect(await answer(b, null, `task.${verb}`, input)).toMatchObject({
      result: { as_of: expect.any(String) },
      notes: [expect.stringMatching(/^the relay is away, so this copy of AG@a is 2m.* old/)],
    });
  }
  expect(await plan(b, "project.list")).toMatchObject([{ key: "AG@a", as_of: expect.any(String) }]);
  expect(cluster.scheduler.now - start).toBeLessThan(100);
  relay.start();
  await pass(20_000);
  expect(await plan(b, "list", AG)).not.toHaveProperty("as_of");
});

test("a local twin of a shared project is refused, and one that was there first keeps the plain name", async () => {
  const { a, b, c, add, plan, answer, titles } = await openCluster();
  await plan(b, "project.add", AG);
  await add(a, "of a");
  await add(b, "of b");
  await plan(a, "share", AG);
  for (const machine of [a, c]) {
    expect(await answer(machine, null, "task.project.add", AG)).toMatchObject({
      error: { code: "conflict", message: expect.stringContaining("shared as AG@a") },
    });
  }
  expect([await titles(b), await titles(b, "AG@a")]).toEqual([["of b"], ["of a"]]);

  await plan(b, "share", AG);
  expect([await titles(a), await titles(b)]).toEqual([["of a"], ["of b"]]);
  expect(await answer(c, null, "task.list", AG)).toMatchObject({
    error: { message: "AG may be AG@a or AG@b: write which" },
  });
  await plan(c, "unshare", { project: "AG@a" });
  expect(await answer(c, null, "task.unshare", { project: "AG@b" })).toMatchObject({
    result: { key: "AG2" },
    notes: ["this server has another AG, so this one is now AG2"],
  });
  expect([await titles(c), await titles(c, "AG2")]).toEqual([["of a"], ["of b"]]);
});

test("a project that is shared with the relay away works locally, and moves when that is back", async () => {
  const { a, b, add, answer, cutOff, pass, stored, titles } = await openCluster();
  cutOff(a);
  expect(await answer(a, null, "task.share", AG)).toMatchObject({
    result: { shared: true },
    notes: [expect.stringContaining("AG stays local, and moves when it is back")],
  });
  await add(a, "meanwhile");
  a.uplink.mend();
  await pass(20_000);
  expect([stored(a), await titles(b)]).toEqual([["AG@a"], ["meanwhile"]]);
});

test("a disconnected server still reads its copy, and can make it a project of its own", async () => {
  const { a, b, add, plan, call, answer, cluster, pass, stored, titles } = await openCluster();
  await add(a, "one");
  await plan(a, "share", AG);
  await plan(b, "list", AG);
  await call(b, null, "disconnect");
  expect(await answer(b, null, "task.list", AG)).toMatchObject({
    notes: [expect.stringContaining("this server has no relay")],
  });
  expect(await answer(b, null, "task.unshare", AG)).toMatchObject({
    result: { key: "AG", shared: false },
    notes: [expect.stringContaining("no relay was told")],
  });
  await add(b, "two");
  await cluster.finish(cluster.connect(b));
  await pass(1_000);
  expect(stored(b)).toEqual(["AG", "AG@a"]);
  expect([await titles(a), await titles(b)]).toEqual([["one"], ["one", "two"]]);
});

test("pruning leaves a copy whole, and the unique key of a pruned task moves with its project", async () => {
  const { a, b, plan, call, pass, titles } = await openCluster();
  const addClosed = async (title: string) => {
    const { key } = await plan(a, "add", { ...AG, title, unique_key: title });
    await plan(a, "move", { key, state: "cancelled" });
    await pass(10_000);
  };
  await addClosed("pruned");
  expect(await call(a, null, "server.prune", { older_than: "1s" })).toMatchObject({ tasks: 1 });
  await addClosed("kept");
  await plan(a, "share", AG);
  expect(await call(a, null, "server.prune", { older_than: "1s" })).toMatchObject({ tasks: 0 });
  await plan(b, "unshare", AG);
  expect(await titles(b)).toEqual(["kept"]);
  const repeat = await plan(b, "add", { ...AG, title: "again", unique_key: "pruned" });
  expect(repeat).toMatchObject({ key: "AG-1", state: "cancelled", duplicate: true });
});
