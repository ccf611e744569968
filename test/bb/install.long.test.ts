import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runProgram } from "../../relay/nats-server/program.ts";
import { findNode } from "../bench/peers/install.ts";
import { worldForFile, worldForTest } from "../support/lifetime.ts";
import { ROOT, succeed } from "../support/world.ts";
import { BbMachine, install, installInOldBb } from "./bb-machine.ts";
import { earlierFile, oldClaim } from "./earlier-plugin.ts";
import { claim, expectTwoServerStory } from "./support.ts";

// What `bb plugin install git:…` does, to what is committed, on the Node and the SQLite that bb has.

const scratch = worldForFile();
const [root, sqliteFrom] = ["plugin", "bb"].map((name) => join(scratch.dir, name));
let node = process.execPath;

function npmInstall(prefix: string, ...more: string[]) {
  const flags = ["--ignore-scripts", "--omit=dev", "--omit=optional", "--no-audit", "--no-fund"];
  return runProgram("npm", ["install", "--prefix", prefix, ...flags, ...more], { cwd: prefix });
}

beforeAll(async () => {
  await runProgram("git", ["clone", ROOT, root]);
  await runProgram("rm", ["-rf", join(root, ".git")]);
  mkdirSync(sqliteFrom);
  await Promise.all([npmInstall(root), npmInstall(sqliteFrom, "better-sqlite3@13")]);
  if (Number.parseInt(process.versions.node, 10) < 22) node = await findNode(22);
}, 600_000);

test.each(["git", "path", "esm", "cjs"] as const)(
  "installed and loaded by the route %s, it moves over and plays the story",
  async (route) => {
    const world = worldForTest();
    const machine = new BbMachine(
      world,
      "hub",
      route === "git" || route === "path"
        ? installInOldBb(world, route, { root, node: [node] })
        : install(world, route, { root, sqliteFrom, node: [node] }),
    );
    await machine.bb.add("thr_old");
    earlierFile(machine, "data.db", { claims: [oldClaim("task:T-1", "thr_old")] });
    expect((await succeed(machine.bus("build", "--json"))).json.sourceDir).toContain(
      route === "esm" || route === "git" ? world.dir : root,
    );
    expect((await machine.terminal("shell")(...claim("task:T-1"))).stdout).toMatch(/^busy thr_old/);
    await expectTwoServerStory(world, machine);
    for (let reloads = 0; reloads < 3; reloads++) await machine.load();
    await expect.poll(() => machine.relayState()).toBe("connected");
  },
);
