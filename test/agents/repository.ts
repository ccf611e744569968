import { spawnSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

/** A repository in which another thread holds `theirs.txt`. */
export async function repository() {
  const world = worldForTest();
  const machine = world.machine();
  Object.assign(world.env, machine.env, { BUS_THREAD: "me" });
  world.file(".gitconfig", "[user]\nname = Me\nemail = me@example.invalid\n");
  for (const name of ["theirs.txt", "ours.txt"]) world.file(`main/${name}`);
  const main = join(world.dir, "main");

  const attempt = (script: string, cwd = main) =>
    spawnSync("/bin/sh", ["-ec", script], { cwd, env: world.env, encoding: "utf8" });
  function sh(script: string, cwd = main) {
    const { status, stdout, stderr } = attempt(script, cwd);
    if (status !== 0) throw new Error(`${script}: ${stderr}${stdout}`);
    return stdout;
  }
  sh("git init -q; git add .; git commit -qm first");
  await succeed(machine.as("peer", main)("claim", "path:theirs.txt", "--reason", "edit"));

  /** The exit code, and all that was said. */
  function commit(file: string, cwd = main) {
    appendFileSync(join(cwd, file), "more\n");
    const { status, stdout, stderr } = attempt(`git add ${file}; git commit -qm more`, cwd);
    sh(`git checkout -q HEAD ${file}`, cwd);
    return `${status} ${stderr}${stdout}`;
  }
  const bus = (...args: string[]) => world.run(args, {}, main);
  return {
    world,
    machine,
    main,
    sh,
    commit,
    bus,
    install: (...flags: string[]) => succeed(bus("install", "git", ...flags)),
    doctor: async (cwd = main, env = {}) =>
      (await world.run(["doctor", "--json"], env, cwd)).json.checks.filter(
        ({ name }: { name: string }) => name === "git",
      ),
    worktree(name: string) {
      sh(`git worktree add -q ../${name}`);
      return join(world.dir, name);
    },
    expectGuarded(cwd = main) {
      expect(commit("theirs.txt", cwd)).toMatch(/^1 .*under peer's claim/s);
    },
    /** Commits all that is new, which must name no path of this machine. */
    commitSetUp() {
      const staged = sh("git add .; git diff --cached; git commit -qm 'set up' >/dev/null");
      for (const path of [world.dir, world.executable, process.execPath]) {
        expect(staged).not.toContain(path);
      }
    },
  };
}
