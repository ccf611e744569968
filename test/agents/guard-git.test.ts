import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

// What git's own hooks stop, and which files count as one.

const world = worldForFile();
const machine = world.machine();
const config = `[user]\nname = A\nemail = a@example.com\n[protocol "file"]\nallow = always\n`;
const env = {
  ...world.env,
  ...machine.env,
  GIT_CONFIG_GLOBAL: world.file("gitconfig", config),
  GIT_EDITOR: "true",
};
const at = (path: string) => join(world.dir, path);

function shell(script: string, cwd: string, more: NodeJS.ProcessEnv = {}) {
  return spawnSync("bash", ["-ec", script], { cwd, env: { ...env, ...more }, encoding: "utf8" });
}

function prepare(script: string, cwd: string) {
  const { status, stderr } = shell(script, cwd);
  expect(status, stderr).toBe(0);
}

beforeAll(async () => {
  prepare(
    `git init -q -b main repo; cd repo; mkdir held
    change() { echo "$2" >> $1; git add .; git commit -qm "$2"; }
    change held/a first; change held/a second; change free third
    for name in held/a free; do
      git switch -qc "to-\${name%/*}" main~; change $name side; git format-patch -1 --stdout > "../\${name%/*}.patch"
    done
    git switch -qc to-other main~; change other side; git switch -q main; git tag start`,
    world.dir,
  );
  await succeed(world.run(["install", "git"], env, at("repo")));
  await succeed(machine.as("other", at("repo"))("claim", "path:held", "--reason", "work"));
});

/** Whether the script was stopped for the claim. It starts from a clean copy, with the same hooks. */
function isStopped(script: string, more: NodeJS.ProcessEnv = {}) {
  const worktree = at(crypto.randomUUID());
  prepare(`git worktree add -q --detach ${worktree} start`, at("repo"));
  const { status, stderr } = shell(script, worktree, { BUS_THREAD: "me", ...more });
  if (status !== 0) expect(stderr).toContain("under other's claim");
  return status !== 0;
}

test.each([
  "echo x >> held/a; git commit -am x",
  "echo x >> held/a; git commit --amend --no-edit held/a",
  "git cherry-pick to-held",
  "git cherry-pick --edit to-held",
  "git revert --no-edit HEAD~",
  "git revert --edit HEAD~",
  "git am ../held.patch",
  "git checkout -q --detach to-held; git rebase start",
  "git checkout -q --detach to-held; git rebase --apply start",
  "git merge --no-commit to-other; echo x >> held/a; git commit -a",
])("another's file is not committed by: %s", (script) => {
  expect(isStopped(script)).toBe(true);
  expect(isStopped(script, { BUS_THREAD: "other" })).toBe(false);
});

test.each([
  "git cherry-pick to-other",
  "git revert --no-edit HEAD",
  "git checkout -q --detach start~; git am ../free.patch",
  "git rebase to-held",
  "git merge to-held",
  "git merge to-held to-other",
  "git merge --squash to-held; git commit",
])("an agent is not stopped at: %s", (script) => {
  expect(isStopped(script, { CLAUDE_CODE_SESSION_ID: "s" })).toBe(false);
});

test("a refused rebase says how to go on, and loses no commit either way", () => {
  prepare(`git worktree add -q --detach ../rebased to-held`, at("repo"));
  const run = (script: string, BUS_THREAD = "me") => shell(script, at("rebased"), { BUS_THREAD });
  const log = () => run("git log --format=%s").stdout.trim().split("\n");
  expect(run("git rebase start").stderr).toMatch(/rebase --continue.*rebase --abort/);
  run("git rebase --abort");
  expect(log()).toEqual(["side", "second", "first"]);
  run("git rebase start");
  run("git rebase --continue", "other");
  expect(log()).toEqual(["side", "third", "second", "first"]);
});

test("--no-verify skips the check for a person, and not for an agent", () => {
  const script = "echo x >> held/a; git commit --no-verify -am x";
  expect(isStopped(script)).toBe(false);
  expect(isStopped(script, { CODEX_THREAD_ID: "s" })).toBe(true);
});

const SUBMODULE = `git init -q outer; git -C outer submodule -q add "$ORIGIN" sub; git -C outer commit -qm sub`;

// Each script makes two or more worktrees of one repository.
test.each([
  [
    "worktrees inside the checkout",
    "git clone -q $ORIGIN a; git -C a worktree add -q trees/b",
    "a a/trees/b",
  ],
  [
    "a repository kept apart",
    "git clone -q --separate-git-dir store $ORIGIN a; git -C a worktree add -q ../b",
    "a b",
  ],
  [
    "a repository kept apart as .git",
    "mkdir store; git clone -q --separate-git-dir store/.git $ORIGIN a; git -C a worktree add -q ../b",
    "a b",
  ],
  [
    "a .git that is a symlink",
    "git clone -q $ORIGIN a; mv a/.git store; ln -s ../store a/.git; git -C a worktree add -q ../b",
    "a b",
  ],
  [
    "a bare repository",
    "git clone -q --bare $ORIGIN r.git; git -C r.git worktree add -q ../a; git -C r.git worktree add -q b",
    "a r.git/b",
  ],
  [
    "a bare repository behind a .git file",
    "git clone -q --bare $ORIGIN .bare; echo 'gitdir: ./.bare' > .git; git worktree add -q a; git worktree add -q b",
    "a b",
  ],
  [
    "core.worktree",
    `git clone -q $ORIGIN store; mkdir 'a"1'; git -C store config core.worktree '../../a"1'
    git -C store checkout -q .; git -C store worktree add -q "$PWD/b"`,
    'a"1 b',
  ],
  [
    "a relative link to the repository",
    "git clone -q $ORIGIN a; git -C a worktree add -q ../b; echo 'gitdir: ../a/.git/worktrees/b' > b/.git",
    "a b",
  ],
  [
    "a sparse submodule",
    `${SUBMODULE}; git -C outer/sub sparse-checkout set held; git -C outer/sub worktree add -q "$PWD/b"`,
    "outer/sub b",
  ],
  [
    "a submodule in each worktree",
    `${SUBMODULE}; git -C outer worktree add -q ../b; git -C b submodule -q update --init
    git -C b/sub worktree add -q "$PWD/c"`,
    "outer/sub b/sub c",
  ],
])("a file has one key, of its own, with %s", async (_layout, script, worktrees) => {
  const folder = crypto.randomUUID();
  prepare(`ORIGIN=${at("repo")}; mkdir ${folder}; cd ${folder}; ${script}`, world.dir);
  const keyIn = async (worktree: string) =>
    (await machine.as("me")("lease", `path:${at(worktree)}/held/a`)).json.key;
  const keys = await Promise.all(worktrees.split(" ").map((one) => keyIn(`${folder}/${one}`)));
  expect(new Set(keys).size, keys.join("\n")).toBe(1);
  expect(keys[0]).toMatch(new RegExp(`^path:${at(folder)}/.*/held/a$`));
});
