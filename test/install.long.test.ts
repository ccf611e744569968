import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { findNode, findNpm } from "./bench/peers/install.ts";
import { worldForFile, worldForTest } from "./support/lifetime.ts";
import { expectStory } from "./support/story.ts";
import { EMBEDDING_PROGRAM, runTyped } from "./support/typed.ts";
import { ROOT, succeed, World } from "./support/world.ts";

// The documented commands, on what is committed. On Node 20 each install may compile SQLite.

const scratch = worldForFile();
const timeout = 900_000;
const manual = readFileSync(join(ROOT, "docs/installing.md"), "utf8");
const [fromGit, fromTarball] = [...manual.matchAll(/^npm install [^#]*/gm)].map(([line]) => line);
// What npm tells a script about this project must not reach the npm that installs another copy.
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_(local_)?prefix)|BUS_LONG|VITEST)/.test(name),
  ),
);

/** The environment of a user who has this Node and this npm. */
async function toolchain(node: number, npm: number) {
  const bin = join(scratch.dir, crypto.randomUUID());
  mkdirSync(bin);
  symlinkSync(await findNode(node), join(bin, "node"));
  symlinkSync(await findNpm(npm), join(bin, "npm"));
  const compiler = node === 20 ? { JOBS: "max" } : { NODE_GYP_FORCE_PYTHON: "/nonexistent" };
  return { ...inherited, ...compiler, PATH: `${bin}:${process.env.PATH}` };
}

async function run(line: string, env, cwd = scratch.dir) {
  return (await promisify(execFile)("sh", ["-c", line], { cwd, env })).stdout;
}

async function clone() {
  const directory = join(scratch.dir, crypto.randomUUID());
  await promisify(execFile)("git", ["clone", ROOT, directory]);
  return directory;
}

async function install(line: string, env) {
  const prefix = join(scratch.dir, crypto.randomUUID());
  await run(`${line} --prefix ${prefix}`, env);
  return prefix;
}

async function expectWorking(prefix: string, node: number) {
  const world = new World(join(prefix, "bin/bus"), await findNode(node));
  try {
    await expectStory(world);
    expect((await world.machine().bus("build", "--json")).json.sourceDir).toContain(prefix);
  } finally {
    await world.close();
  }
}

let tarball: string;
let installTarball: string;
beforeAll(async () => {
  const directory = await clone();
  const printed = await run("npm pack", await toolchain(24, 12), directory);
  tarball = join(directory, String(printed.trim().split("\n").at(-1)));
  installTarball = fromTarball.replace(/\S+\.tgz/, tarball);
}, timeout);

describe.each([
  [20, 10],
  [20, 11],
  [22, 10],
  [22, 11],
  [22, 12],
  [24, 10],
  [24, 11],
  [24, 12],
])("Node %i with npm %i", { timeout }, (node, npm) => {
  test("installs from a tarball, and that runs under another Node too", async () => {
    const prefix = await install(installTarball, await toolchain(node, npm));
    await expectWorking(prefix, node);
    await expectWorking(prefix, node === 24 ? 22 : 24);
  });

  test("installs from a git URL", async () => {
    const line = fromGit.replace("git+URL", `git+file://${ROOT}`);
    await expectWorking(await install(line, await toolchain(node, npm)), node);
  });

  test("runs the test of `npm start` in a new clone", async () => {
    const [env, directory] = [await toolchain(node, npm), await clone()];
    expect(await run("NO_COLOR=1 npm test test/story.test.ts", env, directory)).toContain(
      "2 passed",
    );
    rmSync(directory, { recursive: true });
  });
});

test("a project that installs the tarball serves a home itself, with types", {
  timeout,
}, async () => {
  const [env, app] = [await toolchain(24, 12), join(scratch.dir, "app")];
  scratch.file("app/package.json", "{}");
  await run(`npm install ${tarball}`, env, app);
  const program = scratch.file("app/main.mts", EMBEDDING_PROGRAM);
  expect(await runTyped(program, env, await findNode(24))).toBe("AG-2 true\n");
});

test("back on Node 20, the error gives the command that builds the driver", {
  timeout,
}, async () => {
  const prefix = await install(installTarball, await toolchain(24, 12));
  const world = new World(join(prefix, "bin/bus"), await findNode(20));
  worldForTest().onClose(() => world.close());
  const { bus } = world.machine();
  const [, command] = /driver does not load in Node 20.* run: (.*)/.exec(
    (await bus("claims")).stderr,
  );
  await run(command, await toolchain(20, 11));
  await succeed(bus("claims"));
});
