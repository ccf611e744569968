import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { deferred } from "../../packages/base/system/deferred.ts";
import { FinalFailure } from "../../packages/interfaces/client/public.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";

const world = worldForFile();
const bus = await clientOf(world.machine(), "w");

let projects = 0;
async function projectWith(...tasks: { title: string; backoff?: string }[]) {
  const project = `P${++projects}`;
  await bus.call("task.project.add", { project });
  if (tasks.length > 0) await bus.call("task.add-many", { project, tasks });
  const show = (number: number) => bus.call("task.show", { key: `${project}-${number}` });
  return { project, show, stateOf: async (number: number) => (await show(number)).state };
}

test("it runs so many at once, also of tasks that come later, and stores their results", async () => {
  const { project, show } = await projectWith();
  const gate = deferred();
  let [running, most, done] = [0, 0, 0];
  const handler = async ({ title }) => {
    most = Math.max(most, ++running);
    await gate.promise;
    running--;
    return { echo: title };
  };
  const worker = bus.work(project, handler, { concurrency: 4, onDone: () => done++ });
  await bus.call("task.add-many", {
    project,
    tasks: Array.from({ length: 30 }, (_, i) => ({ title: `t${i + 1}` })),
  });
  await expect.poll(() => running).toBe(4);
  gate.resolve();
  await expect.poll(() => done).toBe(30);
  await worker.stop();
  expect([most, (await show(30)).result]).toEqual([4, { echo: "t30" }]);
});

test("a throw is a failed attempt, and a final one a dead letter", async () => {
  const { project, show, stateOf } = await projectWith(
    { title: "flaky", backoff: "1s" },
    { title: "hopeless" },
  );
  const worker = bus.work(project, ({ title, attempt }) => {
    if (title === "hopeless") throw new FinalFailure("bad input");
    if (attempt === 1) throw new Error("try again");
  });
  await expect.poll(() => stateOf(1)).toBe("done");
  await worker.stop();
  expect([await show(1), await show(2)]).toMatchObject([
    { failures: 1 },
    { state: "failed", reason: "bad input" },
  ]);
});

test("heartbeats keep the lease, and its loss aborts the handler", async () => {
  const { project, show } = await projectWith({ title: "long" });
  const errors = [];
  const handler = (_task, { signal }) => once(signal, "abort");
  const worker = bus.work(project, handler, { ttl: "9s", onError: (error) => errors.push(error) });
  await expect.poll(async () => (await show(1)).lease).not.toBeNull();
  const { token, expires } = (await show(1)).lease;
  await expect.poll(async () => (await show(1)).lease.expires).not.toBe(expires);
  expect((await show(1)).lease.token).toBe(token);
  await bus.call("thread.add", { thread: "other" });
  await bus.as("lead").call("task.assign", { key: `${project}-1`, to: "other" });
  await expect.poll(() => errors).toMatchObject([{ code: "not_held" }]);
  await worker.stop();
  expect(await show(1)).toMatchObject({ state: "ready", result: null });
});

test("a stop finishes what is under way, and gives back what outlasts its grace", async () => {
  const { project, show, stateOf } = await projectWith(
    { title: "quick" },
    { title: "stuck" },
    { title: "later" },
  );
  const gate = deferred();
  let started = 0;
  const handler = ({ title }) => {
    started++;
    return title === "quick" ? gate.promise : deferred().promise;
  };
  const worker = bus.work(project, handler, { concurrency: 2 });
  await expect.poll(() => started).toBe(2);
  const stopped = worker.stop();
  gate.resolve();
  await expect.poll(() => stateOf(1)).toBe("done");
  await Promise.all([stopped, worker.stop({ graceMs: 10 })]);
  expect([await show(2), await show(3)]).toMatchObject([
    { state: "ready", failures: 0 },
    { revision: 1 },
  ]);
});

test("it ends with the reason when it cannot go on", async () => {
  await expect(bus.work("NONE", () => sleep(0), { concurrency: 3 }).stopped).rejects.toMatchObject({
    code: "not_found",
  });
});

test("a lease that was lost costs no other result that is handed in with it", async () => {
  const { project, show } = await projectWith({ title: "a" }, { title: "b" }, { title: "c" });
  const gate = deferred();
  const [started, done] = [[], []];
  const handler = ({ title }) => started.push(title) && gate.promise.then(() => title);
  const worker = bus.work(project, handler, {
    concurrency: 3,
    onDone: ({ title }) => done.push(title),
  });
  await expect.poll(() => started).toHaveLength(3);
  await bus.call("thread.add", { thread: "other" });
  await bus.as("lead").call("task.assign", { key: `${project}-2`, to: "other" });
  gate.resolve();
  await expect.poll(() => done.toSorted()).toEqual(["a", "c"]);
  await worker.stop();
  expect([await show(1), await show(2), await show(3)]).toMatchObject([
    { state: "done", result: "a" },
    { state: "ready", result: null },
    { state: "done", result: "c" },
  ]);
});
