import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { repository } from "./repository.ts";

// They are not among our own packages, since lefthook puts hooks into whatever installs it.

const tools = worldForFile().dir;
const HUSKY = join(tools, "node_modules/.bin/husky");
const LEFTHOOK = join(tools, "node_modules/.bin/lefthook");

beforeAll(() => {
  const flags = ["--prefix", tools, "--ignore-scripts", "--no-audit", "--no-fund"];
  execFileSync("npm", ["install", ...flags, "husky@9.1.7", "lefthook@2.3.3"]);
}, 300_000);

test("under husky the guard outlasts npm install, and holds in every worktree", async () => {
  const { world, sh, commit, bus, install, doctor, worktree, expectGuarded, commitSetUp } =
    await repository();
  sh(`${HUSKY}; echo 'echo linted' > .husky/pre-commit`);
  commitSetUp();
  const [bare, prepared] = [worktree("bare"), worktree("prepared")];
  sh(HUSKY, prepared);
  await install();
  expectGuarded(bare);
  expectGuarded(prepared);
  commitSetUp();

  sh(HUSKY);
  expectGuarded();
  expect(commit("ours.txt")).toBe("0 linted\n");
  expect(await doctor()).toMatchObject([{ level: "ok" }]);
  expect(await doctor(undefined, { HUSKY: "0" })).toMatchObject([{ level: "fail" }]);
  const later = worktree("later");
  expectGuarded(later);
  expect(sh("git status --porcelain", later)).toBe("");
  expect(await doctor(later)).toMatchObject([{ level: "ok" }]);
  sh(HUSKY, later);
  expectGuarded(later);

  await succeed(bus("uninstall", "git"));
  expect(commit("theirs.txt")).toBe("0 linted\n");
  expect(sh("cat .husky/pre-commit; ls .husky")).toBe("echo linted\n_\npre-commit\n");
  expect(existsSync(join(world.dir, "bare/.husky/_/pre-commit"))).toBe(false);
});

const YAML = "pre-commit:\n  jobs:\n    - run: echo linted\n";

test.each([
  ["lefthook.yml", `# ours\n---\n${YAML}`],
  [".lefthook.toml", '[[pre-commit.jobs]]\nrun = "echo linted"\n'],
  ["lefthook.json", '{ "pre-commit": { "jobs": [{ "run": "echo linted" }] } }\n'],
  ["lefthook.yml", `rc: ./lefthookrc\n${YAML}`],
])("under lefthook the guard outlasts a new install, with %s as %j", async (config, text) => {
  const { world, sh, commit, bus, install, doctor, worktree, expectGuarded, commitSetUp } =
    await repository();
  world.file(`main/${config}`, text);
  sh(`${LEFTHOOK} install`);
  commitSetUp();
  await install();
  expectGuarded();
  commitSetUp();

  sh(`${LEFTHOOK} install --force`);
  expectGuarded();
  expect(commit("ours.txt")).toMatch(/^0 .*linted/s);
  expect(await doctor()).toMatchObject([{ level: "ok" }]);
  const linked = worktree("linked");
  sh(`${LEFTHOOK} install --force`, linked);
  expectGuarded(linked);

  await succeed(bus("uninstall", "git"));
  expect(sh(`cat ${config}`)).toBe(text);
  expect(commit("theirs.txt")).toMatch(/^0 /);
});

test.each([
  ["husky", HUSKY],
  ["lefthook", `printf '${YAML}' > lefthook.yml; ${LEFTHOOK} install`],
])(
  "doctor fails once %s has come after the guard, until that is installed again",
  async (_name, setUp) => {
    const { sh, install, doctor, expectGuarded } = await repository();
    await install();
    sh(setUp);
    expect(await doctor()).toMatchObject([{ level: "fail", fix: "bus install git" }]);
    await install();
    expectGuarded();
  },
);
