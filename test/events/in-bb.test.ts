import { expect, test } from "vitest";
import { BbMachine } from "../bb/bb-machine.ts";
import { startDashboard } from "../dashboard/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

const world = worldForFile();

test("when bb serves the home, events work inside it and the dashboard beside it", async () => {
  const machine = new BbMachine(world);
  const a = machine.as("thr_a");
  await succeed(a("claim", "pr:1", "--reason", "merge"));
  await succeed(a("publish", "build.finished", "--ref", "pr:1"));
  expect((await a("events", "--ref", "pr:1")).stdout).toMatch(
    /^\d+ \S+ bus \[bus\.claim\.acquired\] .*\n\d+ \S+ thr_a \[build\.finished\] .*\n$/,
  );
  expect(await a("events", "--follow")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--follow needs a terminal"),
  });

  const { url, key } = await startDashboard(machine);
  const headers = { authorization: `Bearer ${key}` };
  const response = await fetch(`${url}/call/snapshot`, { method: "POST", headers, body: "{}" });
  expect((await response.json()).result.claims).toMatchObject([{ holder: "thr_a" }]);
  expect((await fetch(`${url}/main.js`)).status).toBe(200);
});
