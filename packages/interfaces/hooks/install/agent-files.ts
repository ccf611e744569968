import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { DAY, SECOND, shellWord } from "../../../base/core/index.ts";
import { type AgentProgram, SECTIONS } from "../../../base/protocol/index.ts";
import { AFTER_TOOL, BEFORE_TOOL } from "../../gate/index.ts";
import { git } from "../git.ts";
import { ASKS_USER } from "../hook.ts";
import { mcpVariables } from "./codex-config.ts";
import { type Addition, OVERWRITTEN, wholeFile } from "./edit.ts";
import { type HookGroup, hookSettings } from "./hook-settings.ts";
import { fallbackScript, launcherScript } from "./scripts.ts";

/** In seconds, and longer than the hook gives itself: a hook that times out lets the action through. */
const TIMEOUT = 60;
/** The longest that a timer can hold. */
const WAKE_TIMEOUT = (24 * DAY) / SECOND;
const TASK_VERBS = "next take done review release block fail comment list show search history";
/** What an agent needs to talk, claim and work. For anything else Codex asks its user. */
const UNASKED = new Set([
  ...[SECTIONS.Messages, SECTIONS.Claims].flatMap((section) => Object.keys(section ?? {})),
  ...["peers", "status", "thread.list", "thread.name"],
  ...TASK_VERBS.split(" ").map((verb) => `task.${verb}`),
]);
/** These take what another thread holds. Under Codex, `bus` takes the flag in no other place. */
const ASKED = ["release.--force", "thread.name.--force"];
const GUARDED_TOOLS =
  "^(Bash|Monitor|apply_patch|Write|\\w*Edit|mcp__.*(merge|Merge|MERGE|pull_request_write|enqueue_pull_request).*)$";
const LAUNCHER = "hooks/bus.sh";
const FALLBACK = "hooks/bus-fallback.sh";
const BEFORE = "hooks/bus-before.sh";
const AFTER = "hooks/bus-after.sh";
/** How each program's shell finds the project. Starting git takes longer than the gate. */
const FIND_ROOT: Record<AgentProgram, string> = {
  claude: `bus_root=\${CLAUDE_PROJECT_DIR:-.}`,
  codex: "bus_root=.; [ -e .git ] || bus_root=$(git rev-parse --show-toplevel)",
};

/**
 * What `bus install` puts where for a program: first the hooks, then the scripts that they run.
 * `executable` is this `bus`.
 */
export function agentAdditions(
  program: AgentProgram,
  project: boolean,
  executable: string,
): [Addition, ...Addition[]] {
  const directory = project
    ? join(git("rev-parse", "--show-toplevel"), `.${program}`)
    : homeOf(program);
  const at = (name: string): string => join(directory, name);
  // A project's settings are shared, so they cannot name a path of this machine.
  const word = (script: string): string =>
    project ? `"$bus_root/.${program}/${script}"` : shellWord(at(script));
  const bus = project ? "bus" : word(LAUNCHER);
  const report = `exec ${bus} hook ${program}`;
  // Only exit code 2 stops a tool, so no failure may end in another.
  const guard = `${bus} hook ${program} || /bin/sh ${word(FALLBACK)} || exit 2`;
  const findRoot = project ? `${FIND_ROOT[program]}; ` : "";
  const gated = (gate: string, command: string): string =>
    `${findRoot}[ -r ${word(gate)} ] && . ${word(gate)}; ${command}`;
  const hooks = hooksOf(program, report, gated(BEFORE, guard), gated(AFTER, report));
  const launcher = wholeFile(at(LAUNCHER), "what finds Node and bus", () =>
    launcherScript(executable),
  );
  const files = [
    ...(project ? [] : [{ ...launcher, mode: 0o755 }]),
    wholeFile(at(FALLBACK), "the guard without Node", () => fallbackScript(program, project)),
    wholeFile(at(BEFORE), "the gate before a tool", () => `# ${OVERWRITTEN}\n${BEFORE_TOOL}`),
    wholeFile(at(AFTER), "the gate after a tool", () => `# ${OVERWRITTEN}\n${AFTER_TOOL}`),
    wholeFile(at("skills/bus/SKILL.md"), "the skill", () => skillText(executable)),
  ];
  if (program === "claude") return [hookSettings(at("settings.json"), hooks), ...files];
  const what = "the rule that lets messages and claims out of the sandbox";
  const rules = wholeFile(at("rules/bus.rules"), what, codexRules);
  return [hookSettings(at("hooks.json"), hooks), ...files, rules, mcpVariables(at("config.toml"))];
}

export function homeOf(program: AgentProgram): string {
  const { CLAUDE_CONFIG_DIR, CODEX_HOME } = process.env;
  const chosen = program === "claude" ? CLAUDE_CONFIG_DIR : CODEX_HOME;
  return resolve(chosen || join(homedir(), `.${program}`));
}

/** Which command runs at each of a program's events. */
function hooksOf(
  program: AgentProgram,
  report: string,
  guard: string,
  afterTool: string,
): Record<string, HookGroup> {
  const reports = { type: "command", command: report, timeout: TIMEOUT };
  const wakes = {
    ...reports,
    command: `${report} --wake`,
    timeout: WAKE_TIMEOUT,
    asyncRewake: true,
  };
  // Without `onFailure`, Claude Code lets a call through when its guard times out.
  const guards = {
    ...reports,
    command: guard,
    ...(program === "claude" && { onFailure: "block" }),
  };
  const usual = { hooks: [reports] };
  const gated = { hooks: [{ ...reports, command: afterTool }] };
  const brief = { hooks: [{ ...reports, timeout: 3 }] };
  const waking = { hooks: [reports, wakes] };
  const own = {
    claude: {
      Elicitation: usual,
      PostToolUseFailure: gated,
      SessionStart: waking,
      Stop: waking,
      StopFailure: waking,
    },
    codex: { SessionStart: usual, Stop: usual, Interrupt: brief },
  };
  const matcher = program === "codex" ? `${GUARDED_TOOLS}|^${ASKS_USER}$` : GUARDED_TOOLS;
  const PreToolUse = { matcher, hooks: [guards] };
  return {
    UserPromptSubmit: usual,
    PreToolUse,
    PermissionRequest: usual,
    PostToolUse: gated,
    SessionEnd: brief,
    ...own[program],
  };
}

function skillText(executable: string): string {
  const skill = readFileSync(join(executable, "../../skills/bus/SKILL.md"), "utf8");
  return `${skill.replaceAll("bb bus", "bus")}
## In this program

A line that starts with \`[bus]\` says that messages wait: read them with \`bus recv\`. You are woken when
more come, so never poll. \`bus thread name\` prints your thread, and \`bus thread name reviewer\` gives it
a name that lasts. Run each \`bus\` command by itself, without a pipe or a redirection.

<!-- ${OVERWRITTEN} -->
`;
}

/** Codex's sandbox forbids every socket. Of the rules that match, the strictest counts. */
function codexRules(): string {
  const rule = (words: string, decision: string): string =>
    `prefix_rule(pattern = ${JSON.stringify(["bus", ...words.split(".")])}, decision = "${decision}")\n`;
  const rules = [
    ...[...UNASKED].map((verb) => rule(verb, "allow")),
    ...ASKED.map((words) => rule(words, "prompt")),
  ];
  return `# ${OVERWRITTEN}\n${rules.join("")}`;
}
