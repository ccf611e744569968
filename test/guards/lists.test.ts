import { afterAll, expect, test } from "vitest";
import { LIMITS } from "../../packages/base/core/limits.ts";
import { InProcess } from "../events/in-process.ts";

const home = new InProcess();
afterAll(() => home.close());

const times = (count: number, call: (i: number) => Promise<unknown>) =>
  Promise.all(Array.from({ length: count }, (_, i) => call(i)));

test("a long list comes in pages, with the active threads first", async () => {
  await times(LIMITS.listRows + 1, (i) => home.bus.call("thread.add", { thread: `t${i}` }));
  await home.bus.call("thread.archive", { thread: "t0" });
  const first = await home.bus.request("thread.list");
  expect([first.result.length, first.notes]).toEqual([
    10_000,
    [expect.stringContaining("--offset 10000")],
  ]);
  expect(await home.bus.request("thread.list", { offset: 10_000 })).toMatchObject({
    result: [{ thread: "t0" }],
    notes: [],
  });
});

test("every list without a count of its own takes an offset", async () => {
  const { bus } = home;
  await times(2, (i) => bus.call("task.project.add", { project: `P${i}` }));
  await times(2, (i) => bus.call("task.sprint.add", { project: "P0", name: `s${i}` }));
  await times(2, (i) => bus.call("task.saved.add", { name: `s${i}`, query: "word" }));
  await times(2, () => bus.call("key.create", { read_only: true }));
  const schedule = { project: "P0", cron: "0 3 1 1 *", title: "t" };
  await times(2, (i) => bus.call("task.schedule.add", { ...schedule, name: `s${i}` }));
  for (const kind of ["task.project", "task.sprint", "task.saved", "task.schedule", "key"]) {
    const input = kind === "task.sprint" ? { project: "P0" } : {};
    const [, second] = await bus.call(`${kind}.list`, input);
    expect(await bus.call(`${kind}.list`, { ...input, offset: 1 }), kind).toEqual([second]);
  }
});

test("a project has at most 1,000 capped groups", async () => {
  await home.bus.call("task.project.add", { project: "AG" });
  const cap = (group: string) => home.bus.call("task.cap", { project: "AG", group, most: 1 });
  await times(1_000, (i) => cap(`g${i}`));
  await cap("g0");
  await expect(cap("one-more")).rejects.toMatchObject({ code: "limit" });
});
