import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { git } from "./git.ts";

function readIfThere(file: string): string {
  return existsSync(file) ? readFileSync(file, "utf8") : "";
}

/** A merge only carries a file that is as another side has it, or as git merged it alone. */
function carriers(gitDir: string): string[] {
  // A squash names its other side only in the message that it drafts.
  const squashed = /^commit (\w+)$/m.exec(readIfThere(join(gitDir, "SQUASH_MSG")))?.slice(1);
  const sides = readIfThere(join(gitDir, "MERGE_HEAD")).match(/\w+/g) ?? squashed;
  if (!sides) return [];
  const merged = git("rev-parse", "--revs-only", "AUTO_MERGE");
  return merged === "" ? sides : [...sides, merged];
}

/** The files that the coming commit changes by the committer's own hand. */
export function committedFiles(): string[] {
  const differFrom = (...base: string[]): string[] =>
    git("diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z", ...base, "--")
      .split("\0")
      .filter((file) => file !== "");
  const [root = "", gitDir = ""] = git("rev-parse", "--show-cdup", "--git-dir").split(/\n(.*)/s);
  const touched = carriers(gitDir).map((ref) => new Set(differFrom(ref)));
  return differFrom()
    .filter((file) => touched.every((files) => files.has(file)))
    .map((file) => resolve(root, file));
}
