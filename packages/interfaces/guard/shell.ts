import { resolve } from "node:path";
import { literalWord, UNKNOWN, valuesOf, type Word } from "./words.ts";

const LONGEST_PATH = 4_096;
const MOST_PUSHED = 32;

/** A shell's state. A subshell changes a shallow copy, so `variables` and `texts` are the line's. */
export class Shell {
  /** Null once it is known only at run time. */
  cwd: string | null;
  /** False where `cwd` rests on the likely value of a variable. */
  cwdIsSure = true;
  /** Where `cd -` and `popd` lead. */
  previous: string | null = null;
  pushed: readonly (string | null)[] = [];
  stdin: Word | undefined;
  /** The file that input is redirected from. */
  stdinFile: Word | undefined;
  /** The files that the line has written by now, where it shows their text. */
  texts = new Map<string | undefined, string>();
  /** A literal one is sure to have that value. */
  variables = new Map<string, Word>();
  /** The variables that may hold a guarded command, or its address or query. */
  guardedText: ReadonlyMap<string, string> = new Map();
  ghRepo: Word | undefined = process.env.GH_REPO ? literalWord(process.env.GH_REPO) : undefined;
  /** Whether `bus` would talk to another server than the guard does. */
  otherBus = false;
  /** How many commands, such as `bash -c` and `env`, it runs inside. */
  depth = 0;

  /** `start` is the agent's own directory. Without `watchesFiles`, changes to files are ignored. */
  constructor(
    readonly start: string,
    readonly watchesFiles: boolean,
  ) {
    this.cwd = start;
  }
}

/** Undefined for a path that starts with what is unknown. */
export function absolute(path: string, cwd: string | null): string | undefined {
  const isUnknown = path === "" || path.startsWith(UNKNOWN.text) || (!cwd && path[0] !== "/");
  return isUnknown ? undefined : resolve(cwd ?? "/", path);
}

export function changeDirectory([name, ...args]: Word[], shell: Shell): void {
  const targets = args.filter(({ text }) => !/^-[-LP]$/.test(text));
  const [path = "", more] = valuesOf(targets);
  const from = shell.cwd !== null && shell.cwd.length <= LONGEST_PATH ? shell.cwd : null;
  if (name?.text === "pushd") shell.pushed = [from, ...shell.pushed.slice(0, MOST_PUSHED)];
  if (name?.text === "popd") [shell.cwd = null, ...shell.pushed] = shell.pushed;
  else if (path === "-") shell.cwd = shell.previous;
  else shell.cwd = more === undefined ? (absolute(path, from) ?? null) : null;
  shell.previous = from;
  const isTold = targets[0]?.literal || targets[0]?.text === "$(git rev-parse --show-toplevel)";
  shell.cwdIsSure = isTold && (shell.cwdIsSure || path.startsWith("/"));
}
