import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { attempt, messageOf, oneLine, shellWord } from "../../../base/core/index.ts";
import { type AgentProgram, agentProgram } from "../../../base/protocol/index.ts";
import {
  type Addition,
  agentAdditions,
  COMMIT_HOOKS,
  git,
  gitAdditions,
  guardFile,
  homeOf,
  hooksDirectory,
  type InstalledHook,
  installedHooks,
  PROBE,
  plan,
  readIfThere,
  whySkipped,
  withheldVariables,
} from "../../hooks/index.ts";
import { type Diagnosis, fail, ok, warn } from "./check.ts";

const RUN_WITHIN_MS = 60_000;
/** Nobody holds it, so the guard must refuse. */
const MERGE = {
  hook_event_name: "PreToolUse",
  tool_name: "Bash",
  tool_input: { command: "gh pr merge 1 -R bus-doctor/no-such-repository" },
};
/** `bus hook` starts, and has nothing to do. */
const NO_EVENT = { hook_event_name: "Doctor" };

interface Ran {
  status: number | null;
  said: string;
}

function run(command: string, cwd: string, env: NodeJS.ProcessEnv, input = ""): Ran {
  const options = { cwd, input, env: { ...process.env, ...env }, timeout: RUN_WITHIN_MS };
  const { status, stdout, stderr } = spawnSync("/bin/sh", ["-c", command], options);
  return { status, said: oneLine(`${stderr}${stdout}`.trim()).slice(-300) || "no word" };
}

function isStale(addition: Addition): boolean {
  const { before, after } = plan(addition, true);
  return before !== after;
}

function staleness(addition: Addition): string {
  const { before, after } = plan(addition, false);
  const why = before === after ? "missing" : "from an earlier bus, or moved or changed since";
  return `${addition.what} in ${addition.file}: ${why}`;
}

/** Runs each command as the program would, and says what went wrong. */
function faultOf(hooks: InstalledHook[], cwd: string): string | undefined {
  // Outside a terminal, the hook that waits for mail ends at once.
  const env = { CLAUDE_PROJECT_DIR: cwd, CLAUDE_CODE_ENTRYPOINT: undefined };
  const tried = new Set<string>();
  for (const { event, handler } of hooks) {
    const isGuard = event === "PreToolUse";
    if (tried.has(`${isGuard} ${handler.command}`)) continue;
    tried.add(`${isGuard} ${handler.command}`);
    const payload = JSON.stringify({ session_id: "doctor", cwd, ...(isGuard ? MERGE : NO_EVENT) });
    const { status, said } = run(handler.command ?? "", cwd, env, payload);
    if (status === (isGuard ? 2 : 0)) continue;
    const what = isGuard ? "the guard would not stop a merge" : `the ${event} hook fails`;
    return `${what}: it exits ${status}, with ${said}`;
  }
  return undefined;
}

function guardsShell({ event, matcher = "*", handler }: InstalledHook): boolean {
  const matches = matcher === "*" || attempt(() => new RegExp(matcher).test("Bash"));
  return event === "PreToolUse" && !!matches && !handler.async && !handler.if;
}

function checkAgent(
  program: AgentProgram,
  project: boolean,
  cwd: string,
  executable: string,
): Diagnosis[] {
  const additions = agentAdditions(program, project, executable);
  const [{ file }] = additions;
  const install = `bus install ${program}${project ? " --project" : ""}`;
  const text = attempt(() => readIfThere(file)) ?? "";
  const hooks = text.includes(` hook ${program}`) ? installedHooks(text, file) : [];
  if (hooks.length === 0) return [];
  const stale = additions.find(isStale);
  if (!hooks.some(guardsShell)) {
    return [fail(program, `no hook in ${file} would stop a merge`, install)];
  }
  // A repository's files may be a stranger's, so they run only if they are as we write them.
  const runs = additions.filter((one) => one.file === file || one.file.endsWith(".sh"));
  const unsafe = project && runs.find(isStale);
  const fault = unsafe ? staleness(unsafe) : faultOf(hooks, cwd);
  if (fault)
    return [fail(program, fault, project && !unsafe ? "put bus and node on the PATH" : install)];
  const skipped = whySkipped(program, file);
  if (!stale && !skipped) return [ok(program, `hooks in ${file}, which stop a merge`)];
  return [
    ...(stale ? [warn(program, staleness(stale), install)] : []),
    ...(skipped ? [fail(program, skipped.why, skipped.fix)] : []),
  ];
}

function checkGit(root: string, executable: string): Diagnosis[] {
  const { path, isGlobal } = hooksDirectory();
  const install = `bus install git${isGlobal ? " --global" : ""}`;
  // Our line in a hook may have come with a clone, so only the guard's file shows an install.
  // 0.1.0 had no such file, and is known by its line.
  const isOld = attempt(() =>
    readIfThere(join(path, "pre-commit"))?.includes("hook git || exit 1; else"),
  );
  if (!isOld && ![false, true].map(guardFile).some(existsSync)) return [];
  const [guard, ...lines] = gitAdditions(isGlobal, executable);
  const stale = lines.find(isStale) ?? (existsSync(guard.file) ? undefined : guard);
  if (stale) return [fail("git", staleness(stale), install)];
  for (const hook of COMMIT_HOOKS.map((name) => join(path, name))) {
    // The guard comes first in each, and stops it before anything of the user's runs.
    if (/^#!(?!.*sh\b)/.test(readIfThere(hook) ?? "")) continue;
    const { status, said } = run(shellWord(hook), root, { [PROBE]: "1" });
    if (said.includes(PROBE)) continue;
    const chmod = `chmod +x ${shellWord(hook)}`;
    if (status === 126) return [fail("git", `git skips ${hook}, which is not executable`, chmod)];
    const fix = status === 0 ? "unset HUSKY=0 or LEFTHOOK=0, or whatever turns it off" : install;
    return [fail("git", `${hook} does not run the guard: it exits ${status}, with ${said}`, fix)];
  }
  return [isStale(guard) ? warn("git", staleness(guard), install) : ok("git", `hooks in ${path}`)];
}

/** Only where the shell names a server would `bus mcp` reach another. */
export function checkCodexTools(): Diagnosis[] {
  const { BUS_HOME, BUS_URL, XDG_STATE_HOME } = process.env;
  if (!BUS_HOME && !BUS_URL && !XDG_STATE_HOME) return [];
  const withheld = attempt(() => withheldVariables(join(homeOf("codex"), "config.toml")));
  return withheld ? [fail("mcp", withheld, "bus install codex")] : [];
}

export function checkHooks(executable: string): Diagnosis[] {
  const root = attempt(() => git("rev-parse", "--show-toplevel"));
  // A repository at the home directory has the user's settings for its own.
  const scopes = root && root !== homedir() ? [false, true] : [false];
  const checked = (name: string, check: () => Diagnosis[]): Diagnosis[] => {
    try {
      return check();
    } catch (error) {
      return [fail(name, messageOf(error), `put that right, then run: bus install ${name}`)];
    }
  };
  return [
    ...agentProgram.options.flatMap((program) =>
      scopes.flatMap((project) =>
        checked(program, () => checkAgent(program, project, root ?? process.cwd(), executable)),
      ),
    ),
    ...(root ? checked("git", () => checkGit(root, executable)) : []),
  ];
}
