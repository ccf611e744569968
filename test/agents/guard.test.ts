import { execFileSync, spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { homeSocket } from "../../packages/base/system/paths.ts";
import { worldForFile } from "../support/lifetime.ts";
import { BUS, finished, succeed } from "../support/world.ts";
import { AgentProcess, type Conversation } from "./agent.ts";

const world = worldForFile();
const machine = world.machine();
const other = machine.as("other", world.dir);

const MERGE = "gh pr merge 7 -R o/r";
const refusal = (text: string) => ({ code: 2, stderr: expect.stringContaining(text) });
const PASS = { code: 0, stdout: "", stderr: "" };

let claude: Conversation;
let codex: Conversation;
beforeAll(async () => {
  execFileSync("git", ["init", "-q", world.dir]);
  claude = await new AgentProcess(machine, "claude", { BUS_THREAD: "me" }).conversation().start();
  codex = await new AgentProcess(machine, "codex").conversation().start();
});

describe("a merge", () => {
  test("is refused in every spelling, with the command to run, and quoted text is not", async () => {
    for (const command of [
      MERGE,
      "gh -R o/r pr merge 7",
      "gh api -X PUT repos/o/r/pulls/7/merge",
    ]) {
      expect(await claude.wouldRun(command)).toMatchObject(
        refusal("Run: bus claim 'pr:o/r#7' --reason merge\n"),
      );
    }
    expect(await codex.wouldRun('echo "gh pr merge 7"')).toMatchObject(PASS);
    const tool = {
      tool_name: "mcp__github__merge_pull_request",
      tool_input: { owner: "o", repo: "r", pullNumber: 7 },
    };
    expect(await claude.hook("PreToolUse Bash", tool)).toMatchObject(refusal("pr:o/r#7"));
  });

  test("passes for the holder alone, until it releases", async () => {
    await succeed(claude.bus("claim", "pr:O/R#7", "--reason", "merge"));
    expect(await claude.wouldRun(MERGE)).toMatchObject(PASS);
    expect(await codex.wouldRun(MERGE)).toMatchObject(
      refusal("me holds it. Run: bus claim 'pr:o/r#7' --reason merge --wait"),
    );
    expect(await claude.wouldRun(`bus release pr:o/r#7; ${MERGE}`)).toMatchObject(
      refusal("releases pr:o/r#7 before"),
    );
    await claude.bus("release", "pr:o/r#7");
  });

  test("passes under a matching hold or after a matching claim, and no other", async () => {
    expect(await codex.wouldRun(`bus hold pr:7 --reason x -- ${MERGE}`)).toMatchObject(PASS);
    expect(await codex.wouldRun(`bus claim 'pr:o/r#7' --reason x && ${MERGE}`)).toMatchObject(PASS);
    expect((await codex.wouldRun(`bus claim 'pr:o/else#7' --reason x && ${MERGE}`)).code).toBe(2);
  });
});

test("deleting a thread, forgetting a memory and cancelling a task each need their claim", async () => {
  await claude.bus("claim", "task:mx-1", "--reason", "x");
  expect(await claude.wouldRun("bb tasks update MX-1 --status canceled")).toMatchObject(PASS);
  expect(await claude.wouldRun("bb thread delete thr_x")).toMatchObject(
    refusal("bus claim thread:thr_x"),
  );
  expect(await claude.wouldRun("bb memory forget m1")).toMatchObject(
    refusal("bus claim store:memory"),
  );
});

test("an edit under another thread's path is refused, however large, and no other", async () => {
  world.file("src/a.ts");
  await succeed(other("claim", "path:src", "--reason", "refactor"));
  await succeed(other("claim", "path:**/*.sql", "--reason", "refactor"));
  const write = (path: string, content = "") =>
    claude.hook("PreToolUse Write", { tool_input: { file_path: join(world.dir, path), content } });
  expect(await write("src/new/b.ts", "x".repeat(2_000_000))).toMatchObject(
    refusal("is under other's claim"),
  );
  expect((await write("app/[id]/x.sql")).code).toBe(2);
  expect(await write("src2/a.ts")).toMatchObject(PASS);
  expect(await write("{src,b}/a.ts")).toMatchObject(PASS);
  const patch =
    "*** Begin Patch\n*** Update File: free.ts\n*** Move to: src/moved.ts\n*** End Patch\n";
  expect(
    (await codex.hook("PreToolUse apply_patch", { tool_input: { command: patch } })).code,
  ).toBe(2);
  expect((await codex.wouldRun(`apply_patch <<'END'\n${patch}END`)).code).toBe(2);
  await other("release", "path:src");
  await other("release", "path:**/*.sql");
  await claude.bus("claim", "path:src", "--reason", "mine");
  expect(await write("src/a.ts")).toMatchObject(PASS);
});

test("only a bare `bus recv` is spared Claude Code's question to its user", async () => {
  expect((await claude.wouldRun("bus recv")).json.hookSpecificOutput.permissionDecision).toBe(
    "allow",
  );
  expect(await claude.wouldRun("bus recv; rm x")).toMatchObject(PASS);
});

test("a server that cannot start blocks a merge, says why, and blocks nothing else", async () => {
  const broken = world.machine();
  const talk = new AgentProcess(broken, "claude").conversation();
  for (const command of ["ls", "git merge main", 'echo "gh pr merge 7"']) {
    expect(await talk.wouldRun(command)).toMatchObject(PASS);
  }
  expect(await talk.hook("PostToolUse Bash")).toMatchObject(PASS);
  expect(existsSync(broken.home)).toBe(false);
  mkdirSync(join(broken.home, "bus.db"), { recursive: true });
  expect(await talk.wouldRun(MERGE)).toMatchObject(refusal("cannot tell whether you hold"));
  expect(await talk.hook("PreToolUse Write")).toMatchObject(PASS);
});

test("without a server, an edit is refused only while another thread may hold a path", async () => {
  const alone = world.machine();
  // In bb, no hook starts a server.
  const agent = new AgentProcess(alone, "claude", { BB_THREAD_ID: "thr_a" }).conversation();
  const write = { tool_input: { file_path: join(world.dir, "any.ts") } };
  const stopped = async () => {
    await succeed(alone.bus("server", "stop"));
    const tries = [agent.hook("PreToolUse Write", write), agent.wouldRun("touch any.ts")];
    return (await Promise.all(tries)).map(({ code }) => code);
  };
  await succeed(alone.as("thr_a", world.dir)("claim", "path:mine", "--reason", "x"));
  expect(await stopped()).toEqual([0, 0]);
  await succeed(alone.as("other", world.dir)("claim", "path:theirs", "--reason", "x"));
  expect(await stopped()).toEqual([2, 2]);
  expect(await agent.wouldRun("git status 2>/dev/null")).toMatchObject(PASS);
  await succeed(alone.as("other", world.dir)("release", "path:theirs"));
  expect(await stopped()).toEqual([0, 0]);
  // As in a home that was just restored: nothing says who holds what.
  rmSync(join(alone.home, "path-holders"), { recursive: true });
  expect(await agent.hook("PreToolUse Write", write)).toMatchObject(refusal("cannot be checked"));
});

test("without a server, a push is refused only while another thread may hold a branch", async () => {
  const alone = world.machine();
  const agent = new AgentProcess(alone, "claude", { BB_THREAD_ID: "thr_a" }).conversation();
  const push = async () => (await agent.wouldRun("git push origin HEAD:main")).code;
  const after = async (thread: string, ...args: string[]) => {
    await succeed(alone.as(thread, world.dir)(...args));
    await succeed(alone.bus("server", "stop"));
    return push();
  };
  expect(await push()).toBe(0);
  expect(await after("thr_a", "claim", "branch:mine", "--reason", "x")).toBe(0);
  expect(await after("other", "claim", "branch:main", "--reason", "x")).toBe(2);
  expect(await after("other", "release", "branch:main")).toBe(0);
});

test("after an upgrade, the hooks replace a daemon that cannot read their calls", async () => {
  // An earlier build, to which the call has a field that it does not know.
  const earlier = join(world.dir, "earlier/dist");
  cpSync(dirname(BUS), earlier, { recursive: true, filter: (file) => !/types$/.test(file) });
  symlinkSync(join(BUS, "../../node_modules"), join(earlier, "../node_modules"));
  for (const name of readdirSync(earlier, { recursive: true, encoding: "utf8" })) {
    if (!/\.c?js$/.test(name)) continue;
    const text = readFileSync(join(earlier, name), "utf8");
    const older = text.replace(/builtAt: ?\d[\de]+/g, "builtAt:1").replace(/\bforced:/g, "f:");
    writeFileSync(join(earlier, name), older);
  }
  const alone = world.machine();
  const claim = [join(earlier, "bus.cjs"), "claim", "pr:o/r#7", "--reason", "x"];
  const env = { ...world.env, ...alone.env, BUS_THREAD: "me" };
  execFileSync(process.execPath, claim, { env });
  const agent = new AgentProcess(alone, "claude", { BUS_THREAD: "me" }).conversation();
  expect(await agent.wouldRun(MERGE)).toMatchObject(PASS);

  // The hook after a tool call starts no server, except in place of the one that made way for it.
  const socket = homeSocket(alone.env.BUS_HOME);
  await succeed(alone.bus("server", "stop"));
  await agent.hook("PostToolUse Bash");
  expect(existsSync(socket)).toBe(false);
  execFileSync(process.execPath, claim, { env });
  await agent.hook("PostToolUse Bash");
  await expect.poll(() => existsSync(socket)).toBe(true);
});

test("while nobody holds a path, an edit loads no parser and starts no server", async () => {
  const quiet = world.machine();
  const holder = quiet.as("other", world.dir);
  await succeed(holder("claim", "path:brief", "--reason", "x"));
  await succeed(holder("release", "path:brief"));
  await succeed(quiet.bus("server", "stop"));
  const listing = "process.on('exit', () => console.error(Object.keys(require.cache).join()))";
  const NODE_OPTIONS = `--require ${world.file("list.cjs", listing)}`;
  const agent = new AgentProcess(quiet, "claude", { NODE_OPTIONS }).conversation();
  for (const { code, stderr } of [
    await agent.hook("PreToolUse Write"),
    await agent.wouldRun("git stash push -m x && echo x > a.ts"),
  ]) {
    expect([code, stderr.match(/\w+(?=\.cjs)/g)]).toEqual([0, ["list", "bus"]]);
  }
  expect(existsSync(homeSocket(quiet.home))).toBe(false);
});

test("in Codex, --force works only where its rules make it ask", async () => {
  await succeed(other("claim", "lock:stuck", "--reason", "x"));
  expect(await codex.bus("release", "lock:stuck", "--force", "--reason", "x")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("bus release --force"),
  });
  expect((await codex.bus("thread", "name", "me", "--force")).code).toBe(1);
  await succeed(codex.bus("release", "--force", "lock:stuck", "--reason", "x"));
});

test("a commit is refused for another's file, but not for one that a merge only carries", async () => {
  const repo = join(world.dir, "repo");
  const env = { ...world.env, ...machine.env, BUS_THREAD: "me" };
  const identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"];
  const git = (...args: string[]) =>
    spawnSync("git", [...identity, ...args], { cwd: repo, env, encoding: "utf8" });
  const commit = (files: Record<string, string>) => {
    for (const [name, content] of Object.entries(files)) world.file(`repo/${name}`, content);
    git("add", "-A");
    return git("commit", "-m", "change");
  };
  const lines = (first: string, last: string) => `${first}\n1\n2\n3\n4\n5\n${last}\n`;
  mkdirSync(repo);
  git("init", "-b", "main");
  commit({ "held/both": lines("a", "z"), clash: "0" });
  git("switch", "-c", "topic");
  commit({ "held/both": lines("A", "z"), "held/néw": "theirs", clash: "1" });
  git("switch", "main");
  commit({ "held/both": lines("a", "Z"), clash: "2" });

  await succeed(world.run(["install", "git"], env, repo));
  await succeed(machine.as("other", repo)("claim", "path:held", "--reason", "x"));
  git("merge", "--squash", "topic");
  expect(commit({ clash: "3", "held/néw": "mine" }).status).toBe(1);
  expect(commit({ "held/néw": "theirs" }).status).toBe(0);
  git("reset", "--hard", "HEAD~");
  git("merge", "topic");
  expect(commit({ clash: "3", "held/néw": "mine" })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("held/néw is under other's claim"),
  });
  expect(commit({ "held/néw": "theirs" }).status).toBe(0);
  git("mv", "held/both", "out");
  expect(commit({}).status).toBe(1);

  await machine.as("other", repo)("release", "path:held");
  const underHold = [
    "hold",
    "path:held",
    "--reason",
    "x",
    "--",
    "git",
    ...identity,
    "commit",
    "-m",
    "move",
  ];
  expect((await finished(world.spawn(underHold, env, repo))).code).toBe(0);
});

test("with a relay, a merge needs a fresh shared claim, except in a local repo", async () => {
  const relay = await world.relay();
  await machine.connect(relay);
  await claude.bus("claim", "pr:o/r#7", "--reason", "x", "--local");
  expect(await claude.wouldRun(MERGE)).toMatchObject(
    refusal(
      "yours is local, which other machines do not see. Run: bus claim 'pr:o/r#7' --reason merge",
    ),
  );
  const hold = "bus hold pr:o/r#7 --reason x";
  expect((await codex.wouldRun(`${hold} --local -- ${MERGE}`)).code).toBe(2);
  expect(await codex.wouldRun(`${hold} -- ${MERGE}`)).toMatchObject(PASS);
  await claude.bus("join", "--description", "merges");
  await succeed(claude.bus("claim", "pr:o/r#7", "--reason", "x", "--shared"));
  expect(await claude.wouldRun(MERGE)).toMatchObject(PASS);

  await succeed(codex.bus("join", "--description", "leaves"));
  await succeed(codex.bus("claim", "lock:far", "--reason", "x", "--shared"));
  await codex.hook("UserPromptSubmit");
  await expect.poll(async () => (await other("peers")).stdout).toMatch(/me@.*idle.*working/s);
  codex.agent.child.kill("SIGKILL");
  await expect
    .poll(async () => (await other("lease", "lock:far", "--shared")).json.held)
    .toBe(false);

  const far = world.machine();
  await far.connect(relay);
  await succeed(far.as("distant")("join", "--description", "releases"));
  await succeed(far.as("distant")("claim", "branch:release", "--reason", "x", "--shared"));
  const push = (branch: string) => claude.wouldRun(`git push origin HEAD:${branch}`);
  expect(await push("release")).toMatchObject(refusal("distant@"));
  await expect.poll(async () => (await other("claims")).stdout).toContain("branch:release");

  await succeed(far.bus("server", "stop"));
  const hosted = new AgentProcess(far, "claude", { BB_THREAD_ID: "thr_a" }).conversation();
  expect(await hosted.wouldRun("git push origin HEAD:any")).toMatchObject(refusal("not running"));

  await relay.stop();
  expect(await push("release")).toMatchObject(refusal("distant@"));
  expect(await push("topic")).toMatchObject(PASS);
  expect(await claude.wouldRun(MERGE)).toMatchObject(refusal("cannot tell whether you hold"));
  await succeed(machine.bus("config", "set", "localRepos", "x/y, https://github.com/O/R"));
  expect(await claude.wouldRun(MERGE)).toMatchObject(PASS);
});
