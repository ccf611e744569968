import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Program, payloadsOf } from "../../agents/agent.ts";
import { BUS } from "../../support/world.ts";
import type { Bench } from "../frame/bench.ts";
import { type Side, suite } from "../frame/suite.ts";
import { bareNode, shortProcess, wholeProcess } from "../measure/process.ts";
import { startHome } from "../ours/servers.ts";

const MERGE = "gh pr merge 7 -R acme/api";
/** Codex runs a hook in its user's shell. */
const SHELL = { claude: "/bin/sh", codex: "/bin/bash" };
const SETTINGS = { claude: ".claude/settings.json", codex: ".codex/hooks.json" };

const fromNode: typeof shortProcess = (name, argv, options) =>
  wholeProcess(name, () => argv, options);

/** A conversation in mid-turn, on a server of its own, with the hooks that `bus install` writes. */
async function agent(bench: Bench, program: Program) {
  const home = await startHome(bench);
  const [HOME, cwd] = [bench.directory(), bench.directory()];
  const env = { ...home.env, HOME, CLAUDE_CONFIG_DIR: "", CODEX_HOME: "", LANG: "C.UTF-8" };
  execFileSync("git", ["init", "--quiet", cwd]);
  execFileSync(process.execPath, [BUS, "install", program], { env });
  const { hooks } = JSON.parse(readFileSync(join(HOME, SETTINGS[program]), "utf8"));
  const call = (kind: string, changes = {}) => {
    const payload = { ...payloadsOf(program)[kind], session_id: "bench", cwd, ...changes };
    const { command } = hooks[payload.hook_event_name][0].hooks[0];
    return { args: ["-c", command], input: JSON.stringify(payload) };
  };
  for (const { args, input } of [call("SessionStart startup"), call("UserPromptSubmit")]) {
    execFileSync(SHELL[program], args, { env: { ...process.env, ...env }, input });
  }
  const hook = (kind: string, changes = {}, time = fromNode) => {
    const { args, input } = call(kind, changes);
    return time("the hook", [SHELL[program], ...args], { env, cwd, input });
  };
  return { env, cwd, client: home.client, hook };
}

/** The two medians, added. */
function both(name: string, before: Side, after: Side): Side {
  const measure = async (ms: number) => ({
    value: (await before.measure(ms / 2)).value + (await after.measure(ms / 2)).value,
  });
  return { name, measure };
}

async function start(bench: Bench) {
  const quiet = { claude: await agent(bench, "claude"), codex: await agent(bench, "codex") };
  const { env, cwd, client, hook } = await agent(bench, "claude");
  // Another thread's path, so that an edit is really checked.
  await client.call("claim", { resource: `path:${cwd}/docs`, reason: "edit" });
  execFileSync(process.execPath, [BUS, "claim", "pr:acme/api#7", "--reason", "merge"], {
    env: { ...env, CLAUDE_CODE_SESSION_ID: "bench" },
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
  const before = (command: string) => hook("PreToolUse Bash", { tool_input: { command } });
  const script = (lines: number) => ({
    ...before(`${'grep -n "$name" src/a.ts | wc -l\n'.repeat(lines)}${MERGE}`),
    name: `the hook, ${lines} lines`,
  });
  return { quiet, cwd, hook, before, commit, script };
}

type Started = Awaited<ReturnType<typeof start>>;

const NPM_TEST = { tool_input: { command: "npm test" } };
const output = (lines: number) => ({ tool_response: "✓ one test that has passed\n".repeat(lines) });
const CODE = "const total = first + second;\n".repeat(20);

/** For each, the tool, its input and its output. */
const CALLS: Record<string, (program: Program, file: string) => [string, object, object]> = {
  "a command": () => ["Bash", NPM_TEST, output(40)],
  "a command with 100 kB of output": () => ["Bash", NPM_TEST, output(3_300)],
  "an edit of 20 lines": (program, file_path) =>
    program === "claude"
      ? ["Write", { tool_input: { file_path, content: CODE } }, {}]
      : ["apply_patch", { tool_input: { command: `*** Add File: ${file_path}\n${CODE}` } }, {}],
};

const quietRows = (program: Program, title: string) =>
  Object.entries(CALLS).map(([what, callOf]) => ({
    name: `both hooks of ${title} around ${what}, with nothing to guard or tell`,
    unit: "ms",
    atMost: 0.25,
    brief: true as const,
    sides({ quiet }: Started) {
      const { hook, cwd } = quiet[program];
      const [tool, input, result] = callOf(program, join(cwd, "a.ts"));
      const hooks = (name: string, time: typeof shortProcess) =>
        both(
          name,
          hook(`PreToolUse ${tool}`, input, time),
          hook(`PostToolUse ${tool}`, { ...input, ...result }, time),
        );
      const empty = shortProcess("", [SHELL[program], "-c", ":"]);
      return {
        ours: hooks("both hooks", shortProcess),
        baselines: [shortProcess("node -e 0", [process.execPath, "-e", "0"])],
        beside: [
          both("two shells that do nothing", empty, empty),
          hooks("both hooks, started from Node", fromNode),
        ],
      };
    },
  }));

const HOOKS: Record<string, (started: Started) => Side> = {
  "before a merge": ({ before }) => before(MERGE),
  "before an edit while a path is held": ({ hook, cwd }) =>
    hook("PreToolUse Write", { tool_input: { file_path: join(cwd, "a.ts") } }),
  "before a commit": ({ commit }) => commit(3),
  "at a prompt": ({ hook }) => hook("UserPromptSubmit"),
  "at the end of a turn": ({ hook }) => hook("Stop"),
};

export default suite({
  start,
  rows: [
    ...quietRows("claude", "Claude Code"),
    ...quietRows("codex", "Codex"),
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
