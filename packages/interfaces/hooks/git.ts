import { resolve } from "node:path";
import { BusError } from "../../base/core/index.ts";

/** What git prints, here in the working directory. */
export function git(...args: string[]): string {
  // Loaded late, because this is built into the `bus` executable.
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const { status, stdout, stderr, error } = spawnSync("git", args, {
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (status === 0) return stdout.replace(/\n$/, "");
  const why = error?.message ?? stderr.trim();
  throw new BusError("invalid", `git failed: ${why}. Run this inside a git repository`);
}

/** The `.git` directory that all of a repository's worktrees share. */
export const commonDirectory = (): string => resolve(git("rev-parse", "--git-common-dir"));
