import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { payloadsOf } from "../../agents/agent.ts";
import { BUS } from "../../support/world.ts";
import type { Bench } from "../frame/bench.ts";
import { type Side, suite } from "../frame/suite.ts";
import { bareNode, wholeProcess } from "../measure/process.ts";
import { startHome } from "../ours/servers.ts";

const HOOK = [BUS, "hook", "claude"];
const MERGE = "gh pr merge 7 -R acme/api";

async function start(bench: Bench) {
  const { env, client } = await startHome(bench);
  const cwd = bench.directory();
  // Another thread's path, so that an edit is really checked.
  await client.call("claim", { resource: `path:${cwd}/docs`, reason: "edit" });
  const payload = (kind: string, tool_input = {}) =>
    JSON.stringify({ ...payloadsOf("claude")[kind], session_id: "bench", cwd, tool_input });
  const begin = () => {
    const input = payload("SessionStart startup");
    execFileSync(process.execPath, HOOK, { env: { ...process.env, ...env }, input });
  };
  begin();
  execFileSync(process.execPath, [BUS, "claim", "pr:acme/api#7", "--reason", "merge"], {
    env: { ...env, CLAUDE_CODE_SESSION_ID: "bench" },
  });

  const hook = (kind: string, toolInput = {}, after?: () => void) =>
    wholeProcess("bus hook", () => [process.execPath, ...HOOK], {
      ...{ env, cwd, after },
      input: payload(kind, toolInput),
    });
  const commit = (files: number): Side => {
    const repository = bench.directory();
    for (let file = 0; file < files; file++) {
      const directory = join(repository, `src/${Math.floor(file / 20)}`);
      mkdirSync(directory, { recursive: true });
      writeFileSync(join(directory, `${file}.ts`), "");
    }
    for (const args of [
      ["init", "--quiet"],
      ["add", "."],
    ])
      execFileSync("git", args, { cwd: repository });
    const argv = () => [process.execPath, BUS, "hook", "git"];
    return wholeProcess(`bus hook, ${files} staged`, argv, { env, cwd: repository });
  };
  const script = (lines: number) => ({
    ...hook("PreToolUse Bash", {
      command: `${'grep -n "$name" src/a.ts | wc -l\n'.repeat(lines)}${MERGE}`,
    }),
    name: `bus hook, ${lines} lines`,
  });
  return { cwd, begin, hook, commit, script };
}

type Started = Awaited<ReturnType<typeof start>>;

const HOOKS: Record<string, (started: Started) => Side> = {
  "before a shell command": ({ hook }) => hook("PreToolUse Bash", { command: "npm test" }),
  "before a merge": ({ hook }) => hook("PreToolUse Bash", { command: MERGE }),
  "before an edit": ({ hook, cwd }) => hook("PreToolUse Write", { file_path: join(cwd, "a.ts") }),
  "before a commit": ({ commit }) => commit(3),
  "after a tool": ({ hook }) => hook("PostToolUse Bash"),
  "at a prompt": ({ hook }) => hook("UserPromptSubmit"),
  "at the end of a turn": ({ hook }) => hook("Stop"),
  "at the start of a conversation": ({ hook }) => hook("SessionStart startup"),
  // Last, because it ends the claim that the merge needs.
  "at the end of a conversation": ({ hook, begin }) => hook("SessionEnd other", {}, begin),
};

export default suite({
  start,
  rows: [
    {
      name: "the hook before a commit of 5,000 files against 500",
      unit: "ms",
      atMost: 10,
      brief: true,
      sides: ({ commit }) => ({ ours: commit(5_000), baselines: [commit(500)] }),
    },
    {
      name: "the hook before a merge in 10,000 lines against 1,000",
      unit: "ms",
      atMost: 10,
      brief: true,
      sides: ({ script }) => ({ ours: script(10_000), baselines: [script(1_000)] }),
    },
    ...Object.entries(HOOKS).map(([when, side]) => ({
      name: `the hook ${when}, as a whole process`,
      unit: "ms",
      atMost: 1.5,
      brief: true as const,
      sides: (started: Started) => ({ ours: side(started), baselines: [bareNode()] }),
    })),
  ],
});
