import { join } from "node:path";
import { expect, test } from "vitest";
import { AgentProcess } from "../agents/agent.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { BbMachine } from "./bb-machine.ts";
import { bbThread, claim } from "./support.ts";

const world = worldForFile();
const at = (path: string) => join(world.dir, path);

function clone(folder: string, url: string) {
  world.file(`${folder}/.git/config`, `[remote "origin"]\n\turl = ${url}\n`);
  world.file(`${folder}/src/a.ts`);
}

test("a shared path is one resource on bb's machine, on its other hosts, and beside bb", async () => {
  clone("on-hub", "https://localhost/acme/api");
  clone(`hub-data/disks/host_mac${at("on-mac")}`, "git@localhost:Acme/API.git");
  clone("on-laptop", "ssh://git@localhost/acme/api.git");
  const [hub, laptop, relay] = [
    new BbMachine(world, "hub"),
    world.machine("laptop"),
    await world.relay(),
  ];
  await Promise.all([hub, laptop].map((machine) => machine.connect(relay)));
  const mac = await bbThread(hub, { host: "host_mac", cwd: at("on-mac"), joined: true });
  const own = await bbThread(hub, { cwd: at("on-hub"), joined: true });
  const beside = laptop.as("bob", at("on-laptop"));
  await succeed(beside("join", "--description", "edits"));
  const agent = new AgentProcess(hub, "claude", { BB_THREAD_ID: own.id }).conversation();
  const write = () =>
    agent.hook("PreToolUse Write", { tool_input: { file_path: at("on-hub/src/a.ts") } });

  const held = await succeed(mac.run(...claim("path:src", "--shared")));
  expect(held.stdout).toContain("a path of the repository acme/api");
  expect((await beside(...claim("path:src/a.ts", "--shared"))).stdout).toMatch(
    `busy ${mac.id}@hub`,
  );
  expect((await own.run(...claim("path:src/a.ts"))).stdout).toMatch(`busy ${mac.id}@hub`);
  expect((await write()).stderr).toContain(`under ${mac.id}@hub's claim`);

  expect((await own.run(...claim("path:src/a.ts", "--shared", "--wait"))).code).toBe(75);
  await succeed(mac.run("release", "path:src"));
  const grant = expect.stringContaining("Confirm with: bb bus claim path:src/a.ts --shared");
  await expect.poll(own.wakes).toMatchObject([{ text: grant }]);
  expect(await write()).toMatchObject({ code: 0, stdout: "" });
});
