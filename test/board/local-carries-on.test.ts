import { expect, test } from "vitest";
import { openCluster } from "./simulated.ts";

test("a server that has just started answers the local verbs of the board without the relay", async () => {
  const { b, cluster, cutOff, answer } = await openCluster();
  cutOff(b);
  b.crash();
  b.start();
  const start = cluster.scheduler.now;
  expect(await answer(b, null, "task.project.add", { project: "LO" })).toMatchObject({
    ok: true,
    notes: [expect.stringContaining("may have shared a project LO")],
  });
  const reads = { "project.list": {}, list: {}, "schedule.list": {}, search: { query: "x" } };
  for (const [verb, input] of Object.entries(reads)) {
    expect(await answer(b, null, `task.${verb}`, input)).toMatchObject({
      ok: true,
      notes: [expect.stringContaining("still connecting")],
    });
  }
  expect(cluster.scheduler.now - start).toBeLessThan(1);
});
