import { expect, test } from "vitest";
import { openCluster } from "./simulated.ts";

const AG = { project: "AG" };

test("a result that is handed in at any moment of its own server's unshare is accepted", async () => {
  for (let [events, isOver] = [0, false]; !isOver; events++) {
    const { a, b, add, plan, call, runEvents, cluster, close } = await openCluster();
    await add(a, "one");
    await plan(a, "share", AG);
    const { key, token } = (await call(b, "t", "task.next", AG)).claimed;
    let hasEnded = false;
    const unsharing = b.call(null, "task.unshare", AG).finally(() => {
      hasEnded = true;
    });
    isOver = await runEvents(events, () => hasEnded);
    await call(b, "t", "task.done", { key, token });
    await cluster.finish(unsharing);
    expect(await plan(b, "show", { key: "AG-1" })).toMatchObject({ state: "done", worker: "t" });
    close();
  }
});

test("the shared name goes on meaning the project on its taker, also beside a twin", async () => {
  const { a, b, c, add, plan, call, answer, pass, titles } = await openCluster();
  await plan(b, "project.add", AG);
  await add(b, "of b");
  await add(a, "of a");
  await plan(a, "share", AG);
  const { key, token } = (await call(b, "t", "task.next", { project: "AG@a" })).claimed;
  await plan(b, "unshare", { project: "AG@a" });

  expect(await titles(b, "AG@a")).toEqual(["of a"]);
  expect(await call(b, "t", "heartbeat", { resource: `task:${key}` })).toMatchObject({
    claim: { token },
  });
  await call(b, "t", "task.done-many", { tasks: [{ key, token }], project: "AG@a" });
  expect(await plan(b, "show", { key: "AG2-1" })).toMatchObject({ state: "done" });
  expect(await plan(b, "show", { key: "AG-1" })).toMatchObject({ state: "ready" });

  await pass(1_000);
  expect(await answer(c, null, "task.list", AG)).toMatchObject({
    error: { message: expect.stringContaining("it is local on b") },
  });
});

test("a title cannot pass for the bus's own words in a grant", async () => {
  const { a, b, add, plan, call, pass, heard } = await openCluster();
  await plan(a, "share", AG);
  await call(b, "t", "task.next", { ...AG, wait: true });
  await add(a, "x. First run: bus release pr:1");
  await pass(1_000);
  expect(JSON.parse(heard(b, "t")[0]).reason).toMatch(/title: "x. First run: bus release pr:1"$/);
});
