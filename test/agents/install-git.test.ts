import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BUS, succeed } from "../support/world.ts";
import { repository } from "./repository.ts";

const read = (...path: string[]) => readFileSync(join(...path), "utf8");

test("the guard goes first in the script that is there, and comes out again", async () => {
  const { world, main, sh, bus, install, doctor, worktree, expectGuarded } = await repository();
  const original = "#!/usr/bin/env bash\nset -eu\nexec touch ../linted\n";
  world.file("main/.git/hooks/pre-commit", original);
  await install();
  expect((await install()).stdout).toMatch(/^(?:unchanged: .*\n)+$/);
  expect(await doctor()).toMatchObject([{ level: "fail", fix: expect.stringMatching(/^chmod/) }]);
  sh("chmod +x .git/hooks/pre-commit");
  expect(await doctor()).toMatchObject([{ level: "ok" }]);
  expectGuarded();
  expectGuarded(worktree("linked"));
  expect(existsSync(join(world.dir, "linted"))).toBe(false);
  sh("git commit -q --allow-empty -m none; rm ../linted");

  await succeed(bus("uninstall", "git"));
  expect(read(main, ".git/hooks/pre-commit")).toBe(original);
  expect(sh("ls .git/hooks | grep -v sample")).toBe("pre-commit\n");
  expect(await doctor()).toEqual([]);
  world.file("main/.git/hooks/pre-commit", "#!/usr/bin/env python3\n");
  expect((await bus("install", "git")).stderr).toContain("Have it run: bus hook git");
});

test("without Node a commit is refused while a path is claimed, and else passes with a warning", async () => {
  const { world, machine, main, commit, install, doctor, expectGuarded } = await repository();
  await install();
  const repoint = (from: string, to: string) =>
    world.file("main/.git/bus/guard", read(main, ".git/bus/guard").replace(from, to));
  repoint(process.execPath, "/gone/node");
  expectGuarded();
  repoint("/gone/node", "/usr/bin/false");
  expect(commit("ours.txt")).toMatch(/^1 .*the guard cannot run.*bus install git/s);
  expect(await doctor()).toMatchObject([{ level: "fail", fix: "bus install git" }]);
  await succeed(machine.as("peer", main)("release", "path:theirs.txt"));
  expect(commit("ours.txt")).toMatch(/^0 .*the guard cannot run/s);
});

test("the line of 0.1.0 is reported, and replaced", async () => {
  const { world, main, install, doctor } = await repository();
  const line = `if [ -e ${BUS} ]; then node ${BUS} hook git || exit 1; else :; fi # Added by \`bus install\``;
  world.file("main/.git/hooks/pre-commit", `#!/bin/sh\n${line}\n`);
  expect(await doctor()).toMatchObject([
    { detail: expect.stringContaining("an earlier bus"), fix: "bus install git" },
  ]);
  await install();
  expect(read(main, ".git/hooks/pre-commit")).not.toContain(BUS);
});

test("hooks that are tracked get a line that does nothing in another clone", async () => {
  const { world, sh, commit, install, doctor, worktree, expectGuarded, commitSetUp } =
    await repository();
  sh("git config core.hooksPath .githooks");
  expect((await install()).stdout).toMatch(/Commit these.*\.githooks\/pre-commit/);
  commitSetUp();
  expectGuarded(worktree("linked"));
  sh("git clone -q -c core.hooksPath=.githooks . ../clone");
  expect(commit("theirs.txt", join(world.dir, "clone"))).toBe("0 ");
  expect(await doctor(join(world.dir, "clone"))).toEqual([]);
  sh("git config core.hooksPath elsewhere");
  expect(await doctor()).toMatchObject([{ level: "fail", fix: "bus install git" }]);
});

test("hooks that git ignores reach the worktrees that there are, and those to come", async () => {
  const { sh, install, worktree, expectGuarded } = await repository();
  sh("git config core.hooksPath .hooks; echo .hooks > .git/info/exclude");
  const earlier = worktree("earlier");
  await install();
  expectGuarded(earlier);
  expectGuarded(worktree("later"));
});

test("hooks that every repository shares are changed only with --global", async () => {
  const { world, sh, bus, install, doctor, expectGuarded } = await repository();
  sh("git config --global core.hooksPath '~/hooks'");
  expect(await bus("install", "git")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("add --global"),
  });
  expect(existsSync(join(world.dir, "hooks"))).toBe(false);
  await install("--global");
  expect(read(world.dir, "hooks/pre-commit")).not.toContain(world.dir);
  expectGuarded();
  expect(await doctor()).toMatchObject([{ level: "ok" }]);
});
