import { hash } from "node:crypto";
import { EDIT_TOOLS, GLOB_HINTS, READS_MAIL } from "../guard/index.ts";

// The gate: two scripts that the shell of a tool's hook reads with `.`, ahead of `bus hook`. Each ends
// that shell if it is sure that `bus hook` would have nothing to say. In any doubt it goes on, with the
// hook's input back on stdin. They run in dash, bash and zsh, and start no program that they can do
// without. They match bytes, which bash does several times faster than characters.

/** As `busHome` gives it. Without `$HOME` only Node can tell, and this is empty. */
const FIND_HOME = `bus_home=\${BUS_HOME:-\${XDG_STATE_HOME:-"~/.local/state"}/bus}
case $bus_home in "~" | "~/"*) bus_home=\${HOME:+$HOME\${bus_home#?}} ;; esac`;

/** Defines `paths_held`, which answers as `HolderFiles.any` does. */
export const PATHS_HELD = `${FIND_HOME}
paths_held() {
  [ -n "$bus_home" ] || return 0
  [ -r "$bus_home/path-holders" ] || { [ -f "$bus_home/bus.db" ]; return; }
  set +f
  set -- "$bus_home/path-holders"/*
  [ "$1" != "$bus_home/path-holders/*" ]
}`;

/** In bytes. Node reads a longer command sooner than a shell does. */
const LONGEST_CALL = 20_000;

const TOOL_NAME = `bus_tool=\${bus_call#*'"tool_name":"'}; bus_tool=\${bus_tool%%'"'*}`;
const IS_EDIT = EDIT_TOOLS.join(" | ");

const has = (globs: string[]): string =>
  `case $bus_words in ${globs.join(" | ")}) ;; *) false ;; esac`;

const BEFORE = `${PATHS_HELD}

# The text of the command, without quotes or backslashes, as the guard's hints see it.
read_words() {
  bus_words= bus_rest=\${bus_call#*'"tool_input":{"command":"'}
  set -f
  IFS='"'
  for bus_part in $bus_rest; do
    bus_words=$bus_words$bus_part
    case $bus_part in *\\\\) bus_words=$bus_words'"' ;; *) break ;; esac
  done
  bus_raw=$bus_words IFS=\\"\\'\\\\
  set -- $bus_raw
  IFS=
  bus_words="$*"
  unset IFS
}

needs_bus() {
  case $bus_call in *'"tool_name":"mcp__'*) return 0 ;; "{"*'"tool_name":"'*) ;; *) return 0 ;; esac
  case $bus_call in *"}" | *"}"[[:space:]]) ;; *) return 0 ;; esac
  ${TOOL_NAME}
  case $bus_tool in ${IS_EDIT}) paths_held; return ;; esac
  [ \${#bus_call} -lt ${LONGEST_CALL} ] || return 0
  case $bus_call in *'"tool_input":{"command":"'*) read_words ;; *) return 0 ;; esac
  # A letter may be spelled as a code, and a word may go on in the next line.
  case $bus_raw in "${READS_MAIL}" | *'\\u'* | *[!\\ ]'\\\\\\n'*) return 0 ;; esac
${GLOB_HINTS.claims.map((row) => `  ${row.map(has).join(" &&\n    ")} && return 0`).join("\n")}
  paths_held && ${has(GLOB_HINTS.writes)}
}

# A call is short, and reading it by the byte is quicker than starting cat.
read_call() {
  bus_call=
  while IFS= read -r bus_part; do bus_call=$bus_call$bus_part; done
  bus_call=$bus_call$bus_part
}`;

const AFTER = `${FIND_HOME}

needs_bus() {
  case $bus_call in '{"session_id":"'*'"tool_name":"'*) ;; *) return 0 ;; esac
  bus_id=\${bus_call#*'":"'}; bus_id=\${bus_id%%'"'*}
  { read -r bus_pid bus_thread <"$bus_gate/quiet/$bus_id" && kill -0 "$bus_pid"; } 2>/dev/null || return 0
  ${TOOL_NAME}
  case $bus_tool in ${IS_EDIT}) ;; *) return 1 ;; esac
  ! { printf '%s\\n' "$bus_call" >"$bus_gate/edits/$bus_thread.$$"; } 2>/dev/null
}

read_call() { bus_call=$(export LC_ALL PATH="$PATH:/usr/bin:/bin"; exec cat); }`;

/** In the home. Only a server with the same rules makes it, so a gate that is out of date stays open. */
export const GATE_DIRECTORY = `gate/${hash("sha256", BEFORE + AFTER).slice(0, 12)}`;

function gate(script: string, failureCode: number): string {
  return `# Ends the hook of a tool call without starting Node, if bus would have nothing to say.
trap 'exit ${failureCode}' EXIT
[ -z "\${ZSH_VERSION-}" ] || emulate sh
bus_locale=\${LC_ALL-} LC_ALL=C
${script}

# Only bash can read in blocks by itself.
if [ "\${BASH_VERSINFO:-0}" -ge 5 ]; then read -r -N 99999999 bus_call || :; else read_call; fi
bus_gate=$bus_home/${GATE_DIRECTORY}
if [ -d "$bus_gate" ] && ! needs_bus; then trap - EXIT; exit 0; fi
LC_ALL=$bus_locale
# This may need a temporary file. Failing that, a bare exec ends zsh with 1, past the trap.
command exec <<CALL || exit ${failureCode}
$bus_call
CALL
trap - EXIT
`;
}

export const BEFORE_TOOL = gate(BEFORE, 2);
export const AFTER_TOOL = gate(AFTER, 1);
