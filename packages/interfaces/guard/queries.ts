import { systemCodeOf } from "../../base/core/index.ts";
import { entryOf, isKnown, lazyWord, UNKNOWN, valuesOf, type Word } from "./words.ts";

// Some commands name their files only through another: `git stash`, or `grep -rl x | xargs rm`.
// The guard runs before its user has approved the line, so what it runs here must only read.

const TIMEOUT_MS = 10_000;

/** The names that a program prints, on lines or between NULs. None if it fails. */
function query([program = "", ...args]: string[], cwd: string, input?: string): string[] {
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const { stdout, status, error } = spawnSync(program, args, {
    cwd,
    // Given a pipe, `rg` would search that and not the directory.
    ...(input === undefined ? { stdio: ["ignore", "pipe", "ignore"] } : { input }),
    env: { ...process.env, GIT_OPTIONAL_LOCKS: "0", GIT_ALLOW_PROTOCOL: "none", GIT_NOTHING: "" },
    encoding: "utf8",
    timeout: TIMEOUT_MS,
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (systemCodeOf(error) === "ETIMEDOUT") {
    throw new Error(`${program} took over ${TIMEOUT_MS / 1000} s to list its files. Name them`);
  }
  // The others go on past a file that they cannot read.
  if (stdout === null || (program === "git" && status !== 0)) return [];
  return stdout.split(stdout.includes("\0") ? "\0" : "\n").filter((name) => name !== "");
}

/** A repository's own settings can name programs for git to run. These turn them off. */
const NO_PROGRAMS = ["core.fsmonitor=", "core.hooksPath=/dev/null", "log.showSignature=false"];

export type AskGit = (args: string[], input?: string) => string[];

/** `place`: git's flags that say which repository it is. In an unknown directory nothing is printed. */
export function gitIn(cwd: string | null, place: string[] = []): AskGit {
  if (cwd === null) return () => [];
  const filters = ["config", "--show-scope", "--name-only", "--get-regexp", "^filter"];
  let settings: string[] | undefined;
  return (args: string[], input?: string): string[] => {
    settings ??= query(["git", ...place, ...filters], cwd)
      .flatMap((line) => /^(?:local|worktree)\t(.+)/.exec(line)?.[1] ?? [])
      .map((name) => `--config-env=${name}=GIT_NOTHING`)
      .concat(NO_PROGRAMS.flatMap((setting) => ["-c", setting]));
    return query(["git", ...place, ...settings, ...args], cwd, input);
  };
}

export function worktreeOf(ask: AskGit): string | undefined {
  return ask(["rev-parse", "--show-toplevel"])[0];
}

/** The commands that list files, each with the only flags under which it is run. */
const LISTERS: Record<string, RegExp> = {
  dirname: /^--$/,
  find: /^-(?:[HLP]|i?(?:name|path|regex|wholename)|regextype|type|perm|user|depth|xdev|not|o|or|a|and|m(?:ax|in)depth|prune|empty|size|[acm](?:time|min)|newer\w*|print0?|\d+\w?)$/,
  grep: /^-/,
  head: /^-(?:n|n?\d+)$/,
  ls: /^-[1aAd]+$/,
  pwd: /^-[LP]$/,
  rg: /^-[0eFgilPSsTtuw]+$|^--(?:no-ignore|files|files-with-matches|fixed-strings|glob|hidden|null|type)(?:=|$)/,
  sort: /^-u$/,
  "git branch": /^--show-current$/,
  "git diff": /^-z$|^--(?:name-only|cached|staged|diff-filter=\w+)?$/,
  "git grep": /^-[EFIPeilwz]+$|^--$/,
  "git ls-files": /^-/,
  "git rev-parse": /^--(?:show-toplevel|abbrev-ref)$/,
};

export function listedBy(words: Word[], cwd: string | null, piped?: Word): Word | undefined {
  const [first, second, third] = words.map(({ text, literal }) => (literal ? text : ""));
  // It drops only repeats. With operands it would write a file, so it is not run.
  if (first === "uniq") return words.length === 1 ? piped : undefined;
  const name = first === "git" ? `git ${second}` : first;
  const flags = entryOf(LISTERS, name ?? "");
  // Without its flag, `git branch NAME` makes a branch.
  if (name === "git branch" && third !== "--show-current") return undefined;
  if (!flags || cwd === null) return undefined;
  return lazyWord("", false, () => {
    const argv = valuesOf(words);
    const onlyReads = argv.every((arg) => isKnown(arg) && (arg[0] !== "-" || flags.test(arg)));
    if (!onlyReads) return [UNKNOWN.text];
    // Only names, and none from a submodule, which has settings of its own.
    if (name === "git diff") argv.splice(2, 0, "--name-only", "--ignore-submodules=all");
    if (first === "git") return gitIn(cwd)(argv.slice(1));
    return query(argv, cwd, piped && valuesOf(piped).join("\n"));
  });
}
