import { expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { BUS } from "../support/world.ts";

const bus = [process.execPath, BUS];

test("hold takes a pull request shared, without joining, unless it is told --local", async () => {
  const world = worldForTest();
  const machine = await world.machine().connect(await world.relay());
  const inside = async (flags: string[], ...verb: string[]) =>
    (await machine.bus("hold", "pr:o/r#1", "--reason", "r", ...flags, "--", ...bus, ...verb)).json;
  const check = ["check", "pr:o/r#1", "--json"];
  expect(await inside([], ...check)).toMatchObject({ held: true, shared: true });
  expect(await inside([], "peers", "--json")).toEqual([]);
  expect(await inside(["--local"], ...check)).toMatchObject({ held: true, shared: false });
  expect((await machine.bus("lease", "pr:o/r#1")).json.held).toBe(false);
});

test("a step of the wall clock does not stop a command under a local hold", async () => {
  const world = worldForTest();
  const machine = world.machine();
  await machine.bus("status");
  const stepped = world.file("stepped");
  const preload = world.file(
    "step.cjs",
    `const now = Date.now, { statSync } = require("fs");
     Date.now = () => now() + statSync(${JSON.stringify(stepped)}).size * 3600e3;`,
  );
  const env = { ...machine.env, NODE_OPTIONS: `-r ${preload}` };
  // Its claim is looked at every second.
  const script = `echo > ${stepped}; sleep 1.5; echo finished`;
  const ran = await world.run(["hold", "lock:x", "--reason", "r", "--", "sh", "-c", script], env);
  expect(ran).toMatchObject({ code: 0, stdout: "finished\n" });
});
