import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { attempt, BusError } from "../../../base/core/index.ts";
import { commonDirectory, git } from "../git.ts";
import { type Addition, MARK, readIfThere, wholeFile, withoutMarked } from "./edit.ts";
import { GUARD_IN_REPOSITORY, guardLine, hookScript, isOthersScript } from "./hook-script.ts";
import { lefthookRc } from "./lefthook.ts";
import { gitGuardScript } from "./scripts.ts";

/** Whichever way git makes a commit, it runs one of these. */
export const COMMIT_HOOKS = ["pre-commit", "prepare-commit-msg", "pre-applypatch"];
/** The last one gives a new worktree the others. */
const GENERATED_HOOKS = [...COMMIT_HOOKS, "post-checkout"];
const GUARD_IN_HOME = ".local/share/bus/git-guard";
const LINE = guardLine(GUARD_IN_REPOSITORY);

interface HooksDirectory {
  /** Where git looks, from this worktree. */
  path: string;
  /** `core.hooksPath`, if that names a directory in each worktree. */
  inWorktree: string | undefined;
  /** Whether every repository of this user runs them. */
  isGlobal: boolean;
}

export function hooksDirectory(): HooksDirectory {
  const setting = attempt(() => git("config", "--show-scope", "--type=path", "core.hooksPath"));
  const [, scope, value = "/"] = /^(\w+)\t(.*)$/s.exec(setting ?? "") ?? [];
  return {
    path: resolve(git("rev-parse", "--git-path", "hooks")),
    inWorktree: isAbsolute(value) ? undefined : value,
    isGlobal: isAbsolute(value) && (scope === "global" || scope === "system"),
  };
}

/** It names paths of this machine, so it lies where git tracks nothing. */
export function guardFile(global: boolean): string {
  return global ? join(homedir(), GUARD_IN_HOME) : join(commonDirectory(), "bus/guard");
}

/** The guard, and then the lines that run it. */
export function gitAdditions(global: boolean, executable: string): [Addition, ...Addition[]] {
  const { path, inWorktree, isGlobal } = hooksDirectory();
  if (global !== isGlobal) {
    throw new BusError(
      "invalid",
      isGlobal
        ? `core.hooksPath gives all your repositories the hooks in ${path}. To change those, add --global`
        : "--global is for a core.hooksPath that all your repositories share, and this one has none",
    );
  }
  const guardAt = (file: string): Addition =>
    wholeFile(file, "the guard", () => gitGuardScript(executable, global));
  if (global) {
    const line = guardLine(`"$HOME/${GUARD_IN_HOME}"`);
    const scripts = COMMIT_HOOKS.map((name) => hookScript(join(path, name), line));
    return [guardAt(guardFile(true)), ...scripts];
  }
  const common = commonDirectory();
  // A bare repository has no worktree of its own.
  const root = attempt(() => git("rev-parse", "--show-toplevel")) ?? common;
  const lefthook = lefthookRc(root);
  const isGenerated = isHuskys(path) || attempt(() => git("check-ignore", `${path}/pre-commit`));
  return [
    guardAt(guardFile(false)),
    ...(inWorktree !== undefined && isGenerated
      ? generatedAdditions(inWorktree, root, common)
      : COMMIT_HOOKS.map((name) => hookScript(join(path, name), LINE, lefthook?.rc))),
    ...(lefthook ? [lefthook.addition] : []),
  ];
}

/** husky writes this directory afresh at each `npm install`, with scripts that run those above it. */
function isHuskys(directory: string): boolean {
  return basename(directory) === "_";
}

function worktrees(): string[] {
  return git("worktree", "list", "--porcelain")
    .split("\n\n")
    .filter((entry) => !/^bare$/m.test(entry))
    .flatMap((entry) => /^worktree (.*)/.exec(entry)?.[1] ?? [])
    .filter(existsSync);
}

/** For a hooks directory that a tool generates in each worktree, and that git does not track. */
function generatedAdditions(inWorktree: string, root: string, common: string): Addition[] {
  const own = join(root, inWorktree);
  const above = (directory: string, name: string): string => join(dirname(directory), name);
  // A worktree on another branch may lack the line that this one is to commit.
  const forwardsToUs = (directory: string, name: string): boolean =>
    isHuskys(directory) &&
    isOthersScript(join(directory, name)) &&
    (directory === own || !!readIfThere(above(directory, name))?.includes(LINE));
  const hookIn = (directory: string, name: string): Addition => {
    const file = join(directory, name);
    if (!forwardsToUs(directory, name)) return hookScript(file, LINE);
    // With our line, it would run the guard twice.
    return { file, what: "a script that husky wrote", add: (text) => text && withoutMarked(text) };
  };
  const additionsIn = (directory: string): Addition[] => [
    ...GENERATED_HOOKS.map((name) => hookIn(directory, name)),
    ignoreAll(join(directory, ".gitignore")),
  ];
  return [
    ...(isHuskys(own) ? GENERATED_HOOKS.map((name) => hookScript(above(own, name), LINE)) : []),
    ...[...new Set([root, ...worktrees()])].flatMap((tree) => additionsIn(join(tree, inWorktree))),
    ...additionsIn(join(common, "bus/hooks")),
  ];
}

function ignoreAll(file: string): Addition {
  const text = `# ${MARK}\n*\n`;
  return {
    file,
    what: "to keep these hooks out of git",
    add: (before: string | null): string => before ?? text,
    remove: (before: string): string | null => (before === text ? null : before),
  };
}
