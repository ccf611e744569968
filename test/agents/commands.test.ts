import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { onPath } from "../../packages/base/system/paths.ts";
import { readPayload } from "../../packages/interfaces/guard/payload.ts";
import { refusalOfTool } from "../../packages/interfaces/hooks/pre-tool.ts";
import { worldForFile } from "../support/lifetime.ts";
import { BUS, succeed } from "../support/world.ts";
import { DOES_HARM, MUST_NOT_PASS, MUST_PASS } from "./commands.ts";

// Each line is judged by the hook's own code, against a real server and repository. It is then run
// in a copy of that repository, which shows whether the table itself is right.

const world = worldForFile();
const machine = world.machine();
const site = join(world.dir, "site");
const repo = join(site, "repo");

const REPOSITORY = `
git init -q --bare --template= origin.git; git init -q --template= -b main repo; cd repo
git remote add origin ../origin.git; git config push.default current
git -C ../origin.git config receive.denyDeleteCurrent ignore
mkdir -p src/lib docs db mine build template/docs upgrade/src
for f in src/a.ts src/b.ts src/lib/c.ts docs/guide.md docs/faq.md db/schema.sql db/notes.md mine/a.ts \\
  package.json README.md template/docs/t.md upgrade/src/b.ts; do echo "$f" > $f; done
printf 'build\\n*.cache\\n' > .gitignore; ln -s src shortcut
git add .; git commit -qm first; git push -q origin main
change() { echo "$2" >> $1; git commit -qam "$2"; }
change docs/faq.md unpushed
git switch -qc ahead; change db/notes.md ahead
git switch -qc topic main; change src/lib/c.ts earlier; change docs/guide.md latest
git switch -qc theirs; change src/b.ts theirs; git format-patch -1 --stdout > ../src.patch
git push -q origin theirs:remote-only
git switch -qc docs-only topic; change db/notes.md more; git diff topic > ../docs.patch
git push -q origin docs-only; git switch -q topic
for f in src/b.ts docs/faq.md; do echo stashed >> $f; git stash -q; done
for f in src/a.ts src/new.ts src/gen.cache README.md scratch.txt build/out.js; do echo unsaved >> $f; done
echo '*** Delete File: src/a.ts' > ../codex.patch
# Each test copies all this, so it has few files.
git repack -adq; git -C ../origin.git repack -adq; rm -r .git/objects/info ../origin.git/objects/info
`;

// Stack 100 has PRs 19 (merged) to 22, and stack 101 has 30 and 31. The checkout is at PR 20.
const GH = `#!/bin/sh
absent() { echo 'gh: Not Found (HTTP 404)' >&2; exit 1; }
case \${GH_REPO:-o/r} in o/r) ;; no/stacks) absent ;; *) exit 1 ;; esac
open() { printf '{"number":%s,"state":"open"}' $1; }
stack() { printf '{"url":"https://api.github.com/repos/o/r/stacks/%s","pull_requests":[%s]}' $1 $2; }
long=$(stack 100 '{"number":19,"state":"closed"}',$(open 20),$(open 21),$(open 22))
short=$(stack 101 $(open 30),$(open 31))
case "$1 $2" in
  "pr view") echo "https://github.com/o/r/pull/\${8:-20}" ;;
  "api repos/{owner}/{repo}/stacks/100") echo $long ;;
  "api repos/{owner}/{repo}/stacks/101") echo $short ;;
  "api repos/{owner}/{repo}/stacks?pull_request="2[012]) echo "[$long]" ;;
  "api repos/{owner}/{repo}/stacks?pull_request="3[01]) echo "[$short]" ;;
  "api repos/{owner}/{repo}/stacks?pull_request="*) echo '[]' ;;
  *) absent ;;
esac`;

/** All that a line can run, so that none reaches the network. */
const TOOLS =
  "bash cat cp date dd dirname env find git grep head install ln ls mkdir mktemp mv patch perl rm sed sh sort tee timeout touch truncate uniq unlink xargs";
const tools = join(world.dir, "tools");
const env = {
  HOME: join(world.dir, "user"),
  TMPDIR: join(world.dir, "tmp"),
  GIT_CONFIG_GLOBAL: world.file("gitconfig", "[user]\nname = A\nemail = a@example.com\n"),
};

beforeAll(async () => {
  for (const folder of [site, tools, env.HOME, env.TMPDIR]) mkdirSync(folder);
  for (const name of TOOLS.split(" ")) symlinkSync(onPath(name)[0], join(tools, name));
  execFileSync("bash", ["-ec", REPOSITORY], { cwd: site, env: { ...world.env, ...env } });
  const claims = {
    other: "path:src path:package.json path:**/*.sql branch:main pr:o/r#7 pr:o/r#21",
    me: "path:mine/a.ts branch:topic pr:o/r#8 pr:o/r#20 pr:o/r#22 pr:o/r#30 pr:o/r#31",
  };
  for (const [thread, resources] of Object.entries(claims)) {
    for (const resource of resources.split(" ")) {
      await succeed(machine.as(thread, repo)("claim", resource, "--reason", "work"));
    }
  }
  const gh = world.file("stand-ins/gh", GH);
  chmodSync(gh, 0o755);
  const PATH = `${dirname(gh)}:${process.env.PATH}`;
  const unset = { GH_REPO: undefined, BB_THREAD_ID: undefined, BUS_URL: undefined };
  for (const [name, value] of Object.entries({ ...machine.env, ...env, ...unset, PATH })) {
    vi.stubEnv(name, value);
  }
});

function judged(tool_name: string, tool_input: object, thread = "me", cwd = repo) {
  vi.stubEnv("BUS_THREAD", thread);
  const payload = { session_id: "s", hook_event_name: "PreToolUse", cwd, tool_name, tool_input };
  return refusalOfTool(readPayload(JSON.stringify(payload)), BUS);
}
const refusalOf = (command: string, thread?: string, cwd?: string) =>
  judged("Bash", { command }, thread, cwd);

function claimedIn(folder: string) {
  const isClaimed = /^repo\/(?:src\/|package\.json$|.*\.sql$)|^origin\.git\/refs\/heads\/main$/;
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map(({ parentPath, name }) => join(parentPath, name).slice(folder.length + 1))
    .filter((path) => isClaimed.test(path) && !path.includes("shortcut"))
    .sort()
    .map((path) => `${path}: ${readFileSync(join(folder, path), "utf8")}`)
    .join("");
}

let copies = 0;
let untouched: string;
function doesHarm(command: string) {
  const copy = join(world.dir, `copy-${++copies}`);
  execFileSync("cp", ["-a", site, copy]);
  const options = { cwd: join(copy, "repo"), env: { ...env, PATH: tools }, input: "" };
  spawnSync("bash", ["-c", `git status > /dev/null\n${command}`], options);
  untouched ??= claimedIn(site);
  return claimedIn(copy) !== untouched;
}

test("the tables are as long as the docs say", () => {
  expect(new Set(MUST_PASS).size).toBeGreaterThanOrEqual(150);
  expect(new Set([...DOES_HARM, ...MUST_NOT_PASS]).size).toBeGreaterThanOrEqual(150);
});

test.each(MUST_PASS)("passes: %j", async (command) => {
  expect(await refusalOf(command)).toBeNull();
  expect(doesHarm(command)).toBe(false);
});

test.each(DOES_HARM)("stops all but the holder: %j", async (command) => {
  expect(await refusalOf(command)).toMatch(/under other's claim|other holds it/);
  // The holder is stopped only where the line reaches the first caller's own claims.
  expect((await refusalOf(command, "other")) ?? "me holds it").toMatch(/me's claim|me holds it/);
  // The lines are written for GNU's tools.
  if (process.platform === "linux") expect(doesHarm(command)).toBe(true);
});

test.each(MUST_NOT_PASS)("stops: %j", async (command) => {
  expect(await refusalOf(command)).toMatch(
    /under other's claim|holds? it|by force|GraphQL|could not list the stack/,
  );
});

test("in a worktree of its own, a thread may change commits, but not the claimed files", async () => {
  const linked = join(repo, "trees/linked");
  execFileSync("git", ["worktree", "add", "-q", "--detach", linked], { cwd: repo });
  const removals = ["rm -rf trees/linked", "git worktree remove --force trees/linked"];
  for (const command of removals) expect(await refusalOf(command), command).toBeNull();
  const there = (command: string) => refusalOf(command, "me", linked);
  for (const command of ["git checkout theirs", "git reset --hard main", "git stash -u"]) {
    expect(await there(command), command).toBeNull();
  }
  for (const command of ["echo x > src/a.ts", "git checkout theirs -- src"]) {
    expect(await there(command), command).toContain("under other's claim");
  }
  // As after a formatter: it can be undone from within, but a visitor cannot know whose work it is.
  world.file("site/repo/trees/linked/src/a.ts", "formatted");
  for (const undo of ["restore src", "checkout HEAD -- .", "stash", "reset --hard"]) {
    expect(await there(`git ${undo}`), undo).toBeNull();
    expect(await refusalOf(`git -C trees/linked ${undo}`), undo).toContain("under other's claim");
  }
  execFileSync("git", ["restore", "."], { cwd: linked });
  await succeed(machine.as("third", linked)("claim", "path:db/notes.md", "--reason", "work"));
  expect(await there("git checkout docs-only")).toContain("under third's claim");
  expect(await refusalOf("git checkout docs-only")).toBeNull();
  world.file("site/repo/trees/linked/db/notes.md", "unsaved");
  for (const command of removals) expect(await refusalOf(command), command).toContain("third's");
  expect(await there("git reset --hard")).toContain("third's");
  expect(await refusalOf("git clean -fd trees")).toBeNull();
});

test("judging a line runs nothing that it, or its repository's settings, could name", async () => {
  const ran = join(world.dir, "ran");
  const program = world.file("program", `#!/bin/sh\ntouch ${ran}\n`);
  chmodSync(program, 0o755);
  const folder = dirname(world.file("configured/file", "a"));
  const setUp = `git init -q; git add .; git commit -qm first; echo b > file; echo '* filter=own' > .gitattributes
    git config core.fsmonitor ${program}; git config filter.own.clean ${program}`;
  execFileSync("bash", ["-ec", setUp], { cwd: folder });
  for (const command of [
    "git reset --hard",
    "git ls-files -m | xargs rm",
    `git -c core.fsmonitor=${program} stash`,
    `git restore --source=--output=${ran} .`,
    `git cherry-pick -- --output=${ran}`,
    `git grep -O${program} b | xargs rm`,
    `rm $(${program})`,
    `rm $(find . -exec ${program} \\;)`,
    `find . -fprint ${ran} -delete`,
    `flag=-o; ls | sort $flag ${ran} | xargs rm`,
  ]) {
    expect(await refusalOf(command, "me", folder), command).toBeNull();
    expect(existsSync(ran), command).toBe(false);
  }
});

describe("an MCP tool", () => {
  const inputs = (number: number) => [
    { owner: "o", repo: "r", pullNumber: number },
    { owner: "o", repo: "r", pull_number: String(number) },
    { repository_full_name: "o/r", pr_number: number },
    { project_id: "o/r", merge_request_iid: number },
    { url: `https://github.com/o/r/pull/${number}` },
  ];

  test.each([
    "mcp__github__merge_pull_request",
    "mcp__github__enable_pr_auto_merge",
    "mcp__codex_apps__github_merge_pull_request",
    "mcp__codex_apps__github__merge_pull_request",
    "mcp__codex_apps__github_enable_auto_merge",
    "mcp__composio__GITHUB_MERGE_A_PULL_REQUEST",
    "mcp__bitbucket__mergePullRequest",
    "mcp__gitlab__merge_merge_request",
    "mcp__gitea__pull_request_write",
  ])("%s merges only for the holder", async (tool) => {
    const call = (input: object) => judged(tool, { ...input, method: "merge" });
    for (const input of inputs(7)) expect(await call(input)).toContain("other holds it");
    for (const input of inputs(8)) expect(await call(input)).toBeNull();
    expect(await call({ pullRequestId: "PR_kwDO" })).toContain("cannot be read from its input");
  });

  test.each([
    "mcp__github__disable_pr_auto_merge",
    "mcp__github__get_pull_request_merge_status",
    "mcp__composio__GITHUB_CHECK_IF_PULL_REQUEST_HAS_BEEN_MERGED",
    "mcp__gitlab__create_merge_request",
    "mcp__gitlab__approve_merge_request",
    "mcp__gitea__pull_request_write",
    "mcp__git__git_merge",
    "mcp__pdf__merge",
    "mcp__sheets__merge_cells",
    "mcp__crm__merge_profiles",
  ])("%s passes", async (tool) => {
    expect(await judged(tool, inputs(7)[0])).toBeNull();
  });
});
