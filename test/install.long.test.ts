import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { worldForFile } from "./support/lifetime.ts";
import { expectStory } from "./support/story.ts";
import { ROOT, World } from "./support/world.ts";

// Each install may compile SQLite. Both install what is committed, from a clone.

const scratch = worldForFile();
const TIMEOUT_MS = 900_000;
// What npm tells a script about this project must not reach the npm that installs another copy.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name),
    ),
  ),
  JOBS: "max",
};
const run = async (command: string, args: string[], cwd = scratch.dir) =>
  (await promisify(execFile)(command, args, { cwd, env })).stdout;

async function expectWorkingInstall(name: string, ...source: string[]) {
  const prefix = join(scratch.dir, name);
  await run("npm", ["install", "--global", "--prefix", prefix, ...source]);
  const world = new World(join(prefix, "bin/bus"));
  try {
    await expectStory(world);
    expect((await world.machine().bus("build", "--json")).json.sourceDir).toContain(prefix);
  } finally {
    await world.close();
  }
}

test("a packed tarball installs a bus that plays the story", { timeout: TIMEOUT_MS }, async () => {
  const clone = join(scratch.dir, "clone");
  await run("git", ["clone", ROOT, clone]);
  const tarball = (await run("npm", ["pack"], clone)).trim().split("\n").at(-1);
  await expectWorkingInstall("packed", join(clone, String(tarball)));
});

test("a git URL installs a bus that plays the story", { timeout: TIMEOUT_MS }, async () => {
  await expectWorkingInstall("cloned", "--install-links", `git+file://${ROOT}`);
});
