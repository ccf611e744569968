import { shellWord } from "../../../base/core/index.ts";
import type { AgentProgram } from "../../../base/protocol/index.ts";
import { PATHS_HELD } from "../../gate/index.ts";
import { GREP_HINTS } from "../../guard/index.ts";
import { OVERWRITTEN } from "./edit.ts";

// The shell scripts between a program and `bus hook`. They are what still runs once Node is gone.

/** Runs this Node and this `bus` or, once either has moved, the one on the PATH. */
function launch(executable: string): string[] {
  return [
    `node=${shellWord(process.execPath)}`,
    `bus=${shellWord(executable)}`,
    '[ -x "$node" ] || node=node',
    '[ -f "$bus" ] && exec "$node" "$bus" "$@"',
    'exec bus "$@"',
  ];
}

function cannotRun(target: string): string {
  return `Node or bus has moved, or no longer starts. Put that right, then run: bus install ${target}`;
}

/** Settings name this script and not Node, since Codex skips a hook whose command has changed. */
export function launcherScript(executable: string): string {
  return `#!/bin/sh\n# ${OVERWRITTEN}\n${launch(executable).join("\n")}\n`;
}

/** Judges a tool call by its words, erring toward a refusal. It names no path of this machine. */
export function fallbackScript(program: AgentProgram, project: boolean): string {
  return `# ${OVERWRITTEN}
# Runs when \`bus hook\` fails before a tool call. Exit code 2 stops the call.
PATH=$PATH:/usr/bin:/bin
${PATHS_HELD}

# A hook that has read the call has also said why it is refused.
call=$(cat)
case $call in "{"*'"tool_name"'*) ;; *) exit 2 ;; esac

tools=mcp__ words='${GREP_HINTS.claims}'
if paths_held; then
  tools="$tools|Write|[a-z]*Edit|apply_patch" words="$words|"'${GREP_HINTS.writes}'
fi
printf '%s\\n' "$call" |
  LC_ALL=C grep -Eiq -e '"tool_name": *"('"$tools)" -e '"command": *"([^"]|\\\\")*('"$words)"
[ $? = 1 ] && exit 0
echo 'bus: this may need a claim, and the guard cannot run. ${cannotRun(project ? `${program} --project` : program)}' >&2
exit 2
`;
}

/** With this variable set, the guard of commits answers with its name and stops the hook. */
export const PROBE = "BUS_GUARD_PROBE";

/** Each git hook reads this with `.`, so `$0` says which hook it is. */
export function gitGuardScript(executable: string, global: boolean): string {
  const why = cannotRun(global ? "git --global" : "git");
  return `# ${OVERWRITTEN}
(
run() (
  ${launch(executable).join("\n  ")}
)
${PATHS_HELD}
if [ -n "\${${PROBE}-}" ]; then run --version && echo ${PROBE}; exit 1; fi

case \${0##*/} in
  pre-commit* | pre-applypatch*) run hook git && exit ;;
  prepare-commit-msg*) run hook git --drafted && exit ;;
  post-checkout*)
    # A new worktree lacks hooks that are generated, until somebody installs its packages.
    hooks=$(git rev-parse --git-path hooks)
    [ -e "$hooks" ] || { mkdir -p "$hooks" && cp -R "$(git rev-parse --git-common-dir)/bus/hooks/." "$hooks"; }
    exit ;;
  *) exit 0 ;;
esac

# Either bus refused the commit, and said why, or it did not start.
run --version >/dev/null 2>&1 && exit 1
paths_held && echo 'bus: a file may be claimed, and the guard cannot run. ${why}' >&2 && exit 1
echo 'bus: no file is claimed, but the guard cannot run. ${why}' >&2
) || exit 1
`;
}
