import { existsSync } from "node:fs";
import { join } from "node:path";
import { git } from "./git.ts";

/** The files that the coming commit changes by the committer's own hand. */
export function committedFiles(): string[] {
  const differFrom = (...base: string[]): string[] =>
    git("diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z", ...base, "--")
      .split("\0")
      .filter((file) => file !== "");
  const has = (ref: string): boolean => existsSync(git("rev-parse", "--git-path", ref));
  // A merge only carries a file that is as the other side has it, or as git merged it alone.
  const carriers = has("MERGE_HEAD") ? ["MERGE_HEAD", "AUTO_MERGE"].filter(has) : [];
  const touched = carriers.map((ref) => new Set(differFrom(ref)));
  const root = git("rev-parse", "--show-toplevel");
  return differFrom()
    .filter((file) => touched.every((files) => files.has(file)))
    .map((file) => join(root, file));
}
