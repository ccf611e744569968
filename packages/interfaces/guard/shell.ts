import type { Scope } from "./expand.ts";
import { absolute, type Context } from "./file-acts.ts";
import { valuesOf, type Word } from "./words.ts";

const LONGEST_PATH = 4_096;
const MOST_PUSHED = 32;

/** What a shell has been told so far. A subshell changes a copy, but for `variables` and `texts`. */
export interface Shell extends Scope, Context {
  /** False where `cwd` rests on the likely value of a variable. */
  cwdIsSure: boolean;
  /** Where `cd -` and `popd` lead. */
  previous: string | null;
  pushed: readonly (string | null)[];
  ghRepo: Word | undefined;
  /** Whether `bus` would talk to another server than the guard does. */
  otherBus: boolean;
  /** Whether what it does to files is of interest. */
  watchesFiles: boolean;
  /** The variables that may hold a guarded command, or its address or query. */
  suspects: ReadonlyMap<string, string>;
}

export function newShell(cwd: string, watchesFiles: boolean): Shell {
  const { GH_REPO } = process.env;
  return {
    cwd,
    start: cwd,
    cwdIsSure: true,
    previous: null,
    pushed: [],
    ghRepo: GH_REPO ? { text: GH_REPO, literal: true } : undefined,
    otherBus: false,
    watchesFiles,
    stdin: undefined,
    stdinFile: undefined,
    texts: new Map(),
    suspects: new Map(),
    variables: new Map(),
  };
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
