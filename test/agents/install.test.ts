import { execFileSync, spawnSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { succeed, type World } from "../support/world.ts";

let world: World;
beforeEach(() => {
  world = worldForTest();
  Object.assign(world.env, world.machine().env);
});

const bus = (...args: string[]) => succeed(world.run(args));
const read = (name: string) => readFileSync(join(world.dir, name), "utf8");
const exists = (name: string) => existsSync(join(world.dir, name));
const doctor = async (name: string) =>
  (await world.run(["doctor", "--json"])).json.checks.filter(
    (check: { name: string }) => check.name === name,
  );

test("the user's settings are kept to the byte, through a link, a second install and an uninstall", async () => {
  const theirs = {
    model: "x",
    hooks: { Stop: [{ hooks: [{ type: "command", command: "say done" }] }] },
    z: 1,
  };
  const original = `\uFEFF${JSON.stringify(theirs, null, "\t")}\n`.replaceAll("\n", "\r\n");
  const real = world.file("dotfiles/claude.json", original);
  chmodSync(real, 0o640);
  mkdirSync(join(world.dir, ".claude"));
  symlinkSync(real, join(world.dir, ".claude/settings.json"));

  expect((await bus("install", "claude", "--dry-run")).stdout).toMatch(
    /^would be changed: .*\nwould be created: /,
  );
  expect([read("dotfiles/claude.json"), exists(".claude/skills")]).toEqual([original, false]);
  await bus("install", "claude");
  const installed = JSON.parse(read("dotfiles/claude.json").slice(1));
  expect(installed.hooks.Stop).toEqual([theirs.hooks.Stop[0], expect.anything()]);
  expect(read(".claude/skills/bus/SKILL.md")).toMatch(/^---\nname: bus\n.*\nbus claim /s);
  expect((await bus("install", "claude", "--json")).json.files).toMatchObject([
    { change: "unchanged" },
    { change: "unchanged" },
  ]);
  expect(await doctor("claude")).toMatchObject([{ level: "ok" }]);

  await bus("uninstall", "claude");
  expect([read("dotfiles/claude.json"), exists(".claude/skills/bus/SKILL.md")]).toEqual([
    original,
    false,
  ]);
  expect([
    lstatSync(join(world.dir, ".claude/settings.json")).isSymbolicLink(),
    statSync(real).mode & 0o777,
  ]).toEqual([true, 0o640]);
});

test("a link to settings that are empty, or not there yet, stays a link", async () => {
  mkdirSync(join(world.dir, ".claude"));
  symlinkSync("../dotfiles/claude.json", join(world.dir, ".claude/settings.json"));
  await bus("install", "claude");
  expect(read("dotfiles/claude.json")).toContain("hook claude");
  await bus("uninstall", "claude");
  expect([read(".claude/settings.json"), read("dotfiles/claude.json")]).toEqual(["{}\n", "{}\n"]);
});

test("a commit passes, with a warning, once Node has moved", async () => {
  execFileSync("git", ["init", "-q", world.dir]);
  await bus("install", "git");
  const script = read(".git/hooks/pre-commit").replaceAll(process.execPath, "/gone/node");
  expect(spawnSync("sh", ["-c", script], { encoding: "utf8" })).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("Run: bus install git"),
  });
});

test("settings that cannot be read, or a skill of the user's, stop it before it changes anything", async () => {
  world.file(".claude/settings.json", "{ // mine\n}");
  expect(await world.run(["install", "claude"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("settings.json is not JSON"),
  });
  world.file(".codex/skills/bus/SKILL.md", "about buses");
  expect((await world.run(["install", "codex"])).stderr).toContain("SKILL.md is not ours");
  await bus("uninstall", "codex");
  expect([
    exists(".claude/skills"),
    exists(".codex/hooks.json"),
    read(".codex/skills/bus/SKILL.md"),
  ]).toEqual([false, false, "about buses"]);
});

test("a project's hooks name no path of this machine, and no rule lets a command out of the sandbox", async () => {
  execFileSync("git", ["init", "-q", join(world.dir, "repo")]);
  await succeed(world.run(["install", "codex", "--project"], {}, join(world.dir, "repo")));
  expect(JSON.parse(read("repo/.codex/hooks.json")).hooks.PreToolUse[0].hooks[0].command).toBe(
    "exec bus hook codex",
  );
  expect(read("repo/.codex/rules/bus.rules")).toContain('["bus","recv"]');
  expect(read("repo/.codex/rules/bus.rules")).not.toMatch(
    /\["bus"(?:\]|,"(?:hold|worker|call|join|connect|config|publish|stream|deadletter|task","(?:add|pause|schedule))")/,
  );
});

test("doctor notices hooks that Codex does not trust, and hooks of a bus that has moved", async () => {
  await bus("install", "codex");
  expect(await doctor("codex")).toMatchObject([{ level: "fail", fix: "run /hooks in Codex" }]);
  writeFileSync(
    join(world.dir, ".codex/hooks.json"),
    read(".codex/hooks.json").replaceAll("/dist/", "/gone/"),
  );
  expect(await doctor("codex")).toMatchObject([{ fix: "bus install codex" }]);
  await bus("install", "codex");
  expect(read(".codex/hooks.json")).not.toContain("/gone/");
  await bus("uninstall", "codex");
  expect(exists(".codex/hooks.json")).toBe(false);
});

test("git's hook goes first in the script that is there, and comes out again", async () => {
  execFileSync("git", ["init", "-q", world.dir]);
  const original = "#!/usr/bin/env bash\nexec npm run lint\n";
  world.file(".git/hooks/pre-commit", original);
  await bus("install", "git");
  await bus("install", "git");
  expect(read(".git/hooks/pre-commit")).toMatch(/^#!.*\n.* hook git .*\nexec npm run lint\n$/);
  expect(await doctor("git")).toMatchObject([
    { level: "fail", fix: expect.stringContaining("chmod +x") },
  ]);
  await bus("uninstall", "git");
  expect(read(".git/hooks/pre-commit")).toBe(original);
  world.file(".git/hooks/pre-commit", "#!/usr/bin/env python3\n");
  expect((await world.run(["install", "git"])).stderr).toContain("Have it run: bus hook git");
});
