import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { z } from "zod";
import type { installTarget } from "../../cli/agent-commands.ts";
import { DAY, SECOND } from "../../core/duration.ts";
import { BusError } from "../../core/errors.ts";
import { shellWord } from "../../core/text.ts";
import { SECTIONS } from "../../protocol/catalogue.ts";
import type { AgentProgram } from "../../protocol/operations/agents.ts";
import { git } from "../git.ts";
import { type Part, wholeFile } from "./edit.ts";
import { type Group, hookSettings } from "./hook-settings.ts";

export type Target = z.infer<typeof installTarget>;

const MARK = "Added by `bus install`";
/** In seconds, and longer than the hook gives itself: a hook that times out lets the action through. */
const TIMEOUT = 60;
/** The longest that a timer can hold. */
const WAKE_TIMEOUT = (24 * DAY) / SECOND;
/** What an agent needs to talk, claim and work. Whatever steers others or the server still asks. */
const UNASKED = new Set([
  ...[SECTIONS.Messages, SECTIONS.Claims].flatMap((section) => Object.keys(section ?? {})),
  ...["peers", "status", "thread.list", "thread.name"],
  ...[
    "next",
    "take",
    "done",
    "review",
    "release",
    "block",
    "fail",
    "comment",
    "list",
    "show",
    "search",
    "history",
  ].map((verb) => `task.${verb}`),
]);
const GUARDED_TOOLS = "^(Bash|Monitor|apply_patch|Write|\\w*Edit|mcp__.*__merge_pull_request)$";

/** What `bus install` puts where. `executable` is this `bus`. */
export function partsOf(target: Target, project: boolean, executable: string): Part[] {
  // A project's settings are shared, so they cannot name a path of this machine.
  const own = [process.execPath, executable].map(shellWord).join(" ");
  if (target === "git") return [preCommit(own, executable)];
  const directory = project
    ? join(git("rev-parse", "--show-toplevel"), `.${target}`)
    : homeOf(target);
  const command = `exec ${project ? "bus" : own} hook ${target}`;
  const skill = wholeFile(
    join(directory, "skills/bus/SKILL.md"),
    "the skill",
    () => skillText(executable),
    MARK,
  );
  if (target === "claude") {
    return [hookSettings(join(directory, "settings.json"), claudeHooks(command)), skill];
  }
  const rules = "the rule that lets messages and claims out of the sandbox";
  return [
    hookSettings(join(directory, "hooks.json"), codexHooks(command)),
    skill,
    wholeFile(join(directory, "rules/bus.rules"), rules, codexRules, MARK),
  ];
}

export function homeOf(program: AgentProgram): string {
  const { CLAUDE_CONFIG_DIR, CODEX_HOME } = process.env;
  return resolve(
    (program === "claude" ? CLAUDE_CONFIG_DIR : CODEX_HOME) || join(homedir(), `.${program}`),
  );
}

function commonHooks(command: string): Record<string, Group> {
  const hooks = [{ type: "command", command, timeout: TIMEOUT }];
  return {
    UserPromptSubmit: { hooks },
    PreToolUse: { matcher: GUARDED_TOOLS, hooks },
    PostToolUse: { hooks },
    SessionEnd: { hooks: [{ type: "command", command, timeout: 3 }] },
  };
}

function claudeHooks(command: string): Record<string, Group> {
  const report = { type: "command", command, timeout: TIMEOUT };
  const wake = {
    ...report,
    command: `${command} --wake`,
    timeout: WAKE_TIMEOUT,
    asyncRewake: true,
  };
  const hooks = [report, wake];
  return {
    ...commonHooks(command),
    PostToolUseFailure: { hooks: [report] },
    SessionStart: { hooks },
    Stop: { hooks },
    StopFailure: { hooks },
  };
}

function codexHooks(command: string): Record<string, Group> {
  const hooks = [{ type: "command", command, timeout: TIMEOUT }];
  const brief = [{ type: "command", command, timeout: 3 }];
  return {
    ...commonHooks(command),
    SessionStart: { hooks },
    Stop: { hooks },
    Interrupt: { hooks: brief },
  };
}

function skillText(executable: string): string {
  const skill = readFileSync(join(executable, "../../skills/bus/SKILL.md"), "utf8");
  return `${skill.replaceAll("bb bus", "bus")}
## In this program

A line that starts with \`[bus]\` says that messages wait: read them with \`bus recv\`. You are woken when
more come, so never poll. \`bus thread name\` prints your thread, and \`bus thread name reviewer\` gives it
a name that lasts. Run each \`bus\` command by itself, without a pipe or a redirection.

<!-- ${MARK}, which overwrites it. -->
`;
}

/** Codex's sandbox forbids every socket. */
function codexRules(): string {
  const verbs = [...UNASKED].map((name) => JSON.stringify(["bus", ...name.split(".")]));
  const rules = verbs.map((pattern) => `prefix_rule(pattern = ${pattern}, decision = "allow")\n`);
  return `# ${MARK}, which overwrites it.\n${rules.join("")}`;
}

/** One line, first in whatever script is there, since a script may end in `exit` or `exec`. */
function preCommit(bus: string, executable: string): Part {
  const file = resolve(git("rev-parse", "--git-path", "hooks/pre-commit"));
  // An upgrade may move Node or this bus, and must not stop every commit.
  const isThere = [process.execPath, executable]
    .map((path) => `[ -e ${shellWord(path)} ]`)
    .join(" && ");
  const moved =
    "echo 'bus: claims were not checked, since bus has moved. Run: bus install git' >&2";
  const line = `if ${isThere}; then ${bus} hook git || exit 1; else ${moved}; fi # ${MARK}\n`;
  const fresh = "#!/bin/sh\n";
  const without = (text: string): string =>
    text
      .split(/(?<=\n)/)
      .filter((one) => !one.includes(MARK))
      .join("");
  return {
    file,
    what: "the guard",
    mode: 0o755,
    empty: fresh,
    add(before: string | null): string {
      const text = without(before ?? fresh);
      const shebang = /^#!.*\n?/.exec(text)?.[0] ?? "";
      if (shebang !== "" && !/\b(?:ba|da|k|z)?sh\b/.test(shebang)) {
        throw new BusError("conflict", `${file} is not a shell script. Have it run: bus hook git`);
      }
      return shebang.replace(/[^\n]$/, "$&\n") + line + text.slice(shebang.length);
    },
    remove: (before: string): string | null =>
      before !== fresh && without(before) === fresh ? null : without(before),
  };
}
