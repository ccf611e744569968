import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { type Client, workflow } from "../../packages/interfaces/client/public.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { runTyped } from "../support/typed.ts";
import { ROOT } from "../support/world.ts";

const world = worldForFile();
const machine = world.machine();
const project = "WF";
let bus: Client;
beforeAll(async () => {
  bus = await clientOf(machine, "a");
  for (const project of ["AG", "WF"]) await bus.call("task.project.add", { project });
});

const add = async (plan) =>
  plan.keysOf(await bus.call("task.add-many", { project, tasks: plan.tasks() }));
const stateOf = async (key: string) => (await bus.call("task.show", { key })).state;
async function finish(key: string, result?: unknown) {
  const { claimed } = await bus.call("task.take", { key });
  await bus.call("task.done", { key, result });
  return claimed;
}

test("the manual's example runs, and each kind of wrong name is a compile error", async () => {
  const [, example] = /```ts\n(.*?)```/s.exec(
    readFileSync(join(ROOT, "docs/workflows.md"), "utf8"),
  );
  const title = 'title: "t"';
  const wrong = [
    `release.step("x", { ${title}, blocked_by: ["biuld"] })`,
    `release.step("x", { ${title}, blocked_by: ["x"] })`,
    `release.step("x", { ${title}, blocked_by: ["unstage"] })`,
    `release.step("x", { ${title}, parent: "biuld" })`,
    `release.step("x", { ${title}, when: { step: "chek", equals: 1 } })`,
    `release.step("x", { ${title}, blockedBy: ["build"] })`,
    `release.step("x", { ${title}, priority: "hihg" })`,
    `release.step("x", {})`,
    `release.step("build", { ${title} })`,
    `release.step("unstage", { ${title} })`,
    `release.compensation("x", { ${title}, compensates: "stgae" })`,
    `release.compensation("x", { ${title}, compensates: "unstage" })`,
    `release.compensation("x", { ${title}, compensates: "stage", blocked_by: ["build"] })`,
    `release.signalFor(keys, "build")`,
    `workflow().step("x", { ${title}, blocked_by: ["y"] })`,
    "keys.shpi",
  ];
  const chain = Array.from(
    { length: 200 },
    (_, i) => `.step("s${i + 1}", { ${title}, blocked_by: ["s${i}"] })`,
  );
  const program = `${example}
    let many = workflow<string>();
    for (const name of ["a", "b"]) many = many.step(name, { ${title}, blocked_by: [{ key: keys.unstage }] });
    const long = workflow().step("s0", { ${title} })${chain.join("\n")};
    console.log(many.tasks().length, long.tasks().length);
    ${wrong.map((line) => `// @ts-expect-error\n() => ${line};`).join("\n")}`;
  mkdirSync(join(world.dir, "app/node_modules"), { recursive: true });
  symlinkSync(ROOT, join(world.dir, "app/node_modules/bb-plugin-bus"));
  const env = { ...world.env, ...machine.env };
  expect(await runTyped(world.file("app/main.mts", program), env)).toBe("AG-4\n2 201\n");
});

test("the board runs what it builds: blockers, a condition, a signal and a compensation", async () => {
  const earlier = await bus.call("task.add", { project, title: "earlier" });
  const plan = workflow()
    .step("epic", { title: "e", kind: "epic" })
    .step("check", { title: "c", parent: "epic", blocked_by: [earlier] })
    .step("stage", { title: "s", when: { step: "check", field: "a.b", equals: 1 }, signal: "go" })
    .step("ship", { title: "p", blocked_by: ["stage"], attempts: 1 })
    .compensation("undo", { title: "u", compensates: "stage" });
  const keys = await add(plan);
  expect(await bus.call("task.show", { key: keys.check })).toMatchObject({
    parent: keys.epic,
    blocked_by: [earlier.key],
  });
  await finish(earlier.key);
  await finish(keys.check, { a: { b: 1 } });
  await bus.call("task.signal", plan.signalFor(keys, "stage", "now"));
  expect((await finish(keys.stage, "staged")).signal.payload).toBe("now");
  await bus.call("task.take", { key: keys.ship });
  await bus.call("task.fail", { key: keys.ship, reason: "r" });
  expect((await finish(keys.undo)).inputs).toMatchObject([{ result: "staged" }]);
});

test.each(["a, b and c", 'say "x=1"', "", "two\nlines", "<none>", "*", 0, -1.5, true, null])(
  "a condition on %j is a value, and never syntax",
  async (equals) => {
    const plan = workflow()
      .step("ask", { title: "a" })
      .step("next", { title: "t", when: { step: "ask", field: "v", equals } });
    const [met, unmet] = [await add(plan), await add(plan)];
    await finish(met.ask, { v: equals });
    await finish(unmet.ask, { v: "other" });
    expect([await stateOf(met.next), await stateOf(unmet.next)]).toEqual(["ready", "cancelled"]);
  },
);

test("a workflow is not changed by its extensions, and refuses what would be misread", () => {
  const base = workflow().step("v1", { title: "a" }).step("v1.2", { title: "b" });
  base.step("c", { title: "c" });
  expect(base.tasks().map(({ name }) => name)).toEqual(["v1", "v1.2"]);
  const on = (when) => () => base.step("c", { title: "c", when });
  expect(on({ step: "v1.2", equals: 1 })).toThrow("rename 'v1.2'");
  expect(on({ step: "v1", equals: Number.NaN })).toThrow("no result equals NaN");
  expect(on({ step: "v1" })).toThrow("no result equals undefined");
  expect(() => base.keysOf([{ key: "AG-1" }])).toThrow("has 2 steps");
  expect(() => base.signalFor({}, "v1")).toThrow("no step 'v1' with a signal");
});
