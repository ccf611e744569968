import { constants, existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { attempt, messageOf } from "../../core/errors.ts";
import { shellWord } from "../../core/text.ts";
import { git } from "../../hooks/git.ts";
import { plan } from "../../hooks/install/edit.ts";
import { homeOf, partsOf, type Target } from "../../hooks/install/parts.ts";
import { type Finding, fail, ok, type Setup, warn } from "./check.ts";

/** Codex records each hook that its user has trusted, under the name of the hook's file. */
function isTrusted(file: string): boolean {
  const config = join(homeOf("codex"), "config.toml");
  return existsSync(config) && readFileSync(config, "utf8").includes(`${file}:pre_tool_use:`);
}

function checkInstalled(target: Target, project: boolean, executable: string): Finding[] {
  const parts = partsOf(target, project, executable);
  const install = `bus install ${target}${project ? " --project" : ""}`;
  const [hooks] = parts;
  if (!hooks) return [];
  const { file } = hooks;
  try {
    const { before, after } = plan(hooks, false);
    if (before === after) return [];
    const stale = parts.map((part) => plan(part, true)).find((edit) => edit.before !== edit.after);
    if (stale) {
      const detail = `${stale.part.what} in ${stale.part.file}: not as this bus would write`;
      return [warn(target, detail, install)];
    }
  } catch (error) {
    return [warn(target, messageOf(error), `put that right, then run: ${install}`)];
  }
  if (target === "codex" && !isTrusted(file)) {
    return [fail(target, `Codex does not trust ${file}, so skips it`, "run /hooks in Codex")];
  }
  if (target === "git" && (statSync(file).mode & constants.S_IXUSR) === 0) {
    return [
      fail(target, `git skips ${file}, which is not executable`, `chmod +x ${shellWord(file)}`),
    ];
  }
  return [ok(target, `hooks in ${file}`)];
}

export function checkHooks({ executable }: Setup): Finding[] {
  // A repository at the home directory has the user's settings for its own.
  const root = attempt(() => git("rev-parse", "--show-toplevel"));
  const scopes = root && root !== homedir() ? [false, true] : [false];
  return [
    ...scopes.flatMap((project) => checkInstalled("claude", project, executable)),
    ...scopes.flatMap((project) => checkInstalled("codex", project, executable)),
    ...(root ? checkInstalled("git", false, executable) : []),
  ];
}
