import { expect, onTestFinished, test } from "vitest";
import { check } from "./check/check.ts";
import { Deployment } from "./deployment.ts";
import { FAULTS } from "./faults.ts";
import { runChaos } from "./run.ts";

test("a short chaos run breaks no guarantee", async () => {
  const deployment = new Deployment({ servers: 4, slots: 256 });
  onTestFinished(() => deployment.close());
  await deployment.start();
  // Each fault of NATS costs an election, and test/cluster has the others one by one.
  const kinds = Object.keys(FAULTS).filter(
    (name) => /server|relay|kill the NATS leader/.test(name) && !FAULTS[name].needsDisks,
  );
  const plan = { seed: 1, operations: 2_000, faults: kinds.length, kinds, progress() {} };
  const { history, answered, failed } = await runChaos(deployment, plan);

  expect(check(history)).toEqual([]);
  const struck = history.flatMap((entry) => (entry.type === "fault" ? [entry.name] : []));
  expect(struck.toSorted()).toEqual(kinds.toSorted());
  expect(answered).toBeGreaterThanOrEqual(plan.operations);
  const copies = history.filter((entry) => entry.type === "copy");
  expect(copies.map(({ tasks }) => tasks.length > 0)).toEqual([true, true, true, true]);
  const readings = history.filter((entry) => entry.type === "reading");
  expect(readings.map(({ count }) => count > 100)).toEqual([true, true, true, true]);
  expect(history.some((entry) => entry.type === "send" && entry.chosen)).toBe(true);
  expect(failed).toBeGreaterThan(0);
}, 600_000);
