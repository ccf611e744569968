import { expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

const world = worldForFile();
const machine = world.machine();
const bus = machine.as("w");
const task = (...args: string[]) => succeed(bus("task", ...args));

test("the loop, as a person types it", async () => {
  await succeed(machine.bus("task", "project", "add", "AG"));
  expect((await task("add", "AG", "--title", "schema")).stdout).toBe("AG-1\n");
  await task("add", "AG", "--title", "backfill", "--priority", "high", "--blocked-by", "AG-1");
  expect((await task("next", "AG", "--ttl", "15m", "--json")).json.claimed).toMatchObject({
    key: "AG-1",
    token: expect.any(Number),
  });
  expect((await task("next", "AG", "--json")).json).toEqual({ claimed: null });
  const { stdout } = await task("done", "AG-1", "--evidence", "landed", "--next");
  expect(stdout).toMatch(
    /^AG-1 {2}done {2}revision 3\nleased AG-2 until \S+ {2}backfill\n {2}after AG-1 \(done\) {2}landed\n/,
  );
  expect((await task("workflow")).stdout).toMatch(/^failed +-> ready +retry$/m);
  const stale = await bus(
    "task",
    "edit",
    "AG-2",
    "--expected-revision",
    "1",
    "--title",
    "x",
    "--json",
  );
  expect([stale.code, stale.json.error.task.revision]).toEqual([1, 2]);
});

test("a plan is read as it was saved, and users' text stays text", async () => {
  await task("project", "add", "PL");
  const forged = "a\nPL-9  done  \u001b[2J";
  const steps = [
    { name: "a", title: forged, description: forged },
    { title: "b", blocked_by: ["a"] },
  ];
  const lines = world.file(
    "plan.jsonl",
    `\uFEFF${steps.map((step) => JSON.stringify(step)).join("\r\n")}\r\n`,
  );
  expect((await task("add-many", "PL", "--file", lines)).stdout).toBe("PL-1\nPL-2\n");
  const array = world.file("plan.json", `\uFEFF${JSON.stringify(steps, null, 2)}`);
  expect((await task("add-many", "PL", "--file", array)).stdout).toBe("PL-3\nPL-4\n");
  const bad = await bus(
    "task",
    "add-many",
    "PL",
    "--file",
    world.file("bad.jsonl", '{"title":"a"}\n{"titel":"b"}'),
  );
  expect([bad.code, bad.stderr]).toEqual([1, expect.stringContaining("line 2 of")]);
  for (const args of [
    ["list", "PL"],
    ["show", "PL-1"],
    ["search", "done"],
    ["next", "PL"],
  ]) {
    const { stdout } = await task(...args);
    expect(stdout).toContain("PL-9");
    expect(stdout).not.toMatch(/^\s*PL-9/m);
    expect(stdout).not.toContain("\u001b");
  }
});

test("check names a way to get a task, and that way works", async () => {
  await task("project", "add", "CK");
  await task("add", "CK", "--title", "unleased");
  const refused = await bus("check", "task:ck-1");
  expect(refused).toMatchObject({
    code: 75,
    stderr: expect.stringMatching(/bus task take CK-1\n$/),
  });
  await task("take", "CK-1");
  await succeed(bus("check", "task:ck-1"));
  expect((await bus("check", "task:JIRA-1")).stderr).toContain("bus claim task:JIRA-1");
});
