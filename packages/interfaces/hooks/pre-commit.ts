import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { attempt } from "../../base/core/index.ts";
import type { Edits } from "../../base/protocol/index.ts";
import { git } from "./git.ts";
import { pathsMayBeHeld, refusalOfEdits } from "./judge.ts";
import { inheritedBy } from "./server-line.ts";

/** The trees that a merge takes files from unchanged: its other sides, and git's own merge of them. */
function mergedTrees(gitDir: string): string[] {
  const read = (name: string): string =>
    attempt(() => readFileSync(join(gitDir, name), "utf8")) ?? "";
  // A squash names its other side only in the message that it drafts.
  const squashed = /^commit (\w+)$/m.exec(read("SQUASH_MSG"))?.slice(1);
  const sides = read("MERGE_HEAD").match(/\w+/g) ?? squashed;
  if (!sides) return [];
  const merged = git("rev-parse", "--revs-only", "AUTO_MERGE");
  return merged === "" ? sides : [...sides, merged];
}

/** The files that the coming commit changes by the committer's own hand. */
function committedFiles(root: string, gitDir: string): string[] {
  const differFrom = (...base: string[]): string[] =>
    git("diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z", ...base, "--")
      .split("\0")
      .filter((file) => file !== "");
  const touched = mergedTrees(gitDir).map((ref) => new Set(differFrom(ref)));
  return differFrom()
    .filter((file) => touched.every((files) => files.has(file)))
    .map((file) => resolve(root, file));
}

/**
 * Git drafts a message for nearly every commit, and `--no-verify` does not skip that hook. It is
 * the only one of a cherry-pick, a revert or a rebase.
 */
function isJudgedWhenDrafted(gitDir: string): boolean {
  const has = (file: string): boolean => existsSync(join(gitDir, file));
  const { hosted, conversations = [] } = inheritedBy();
  const byAgent = hosted || conversations.length > 0;
  // `git merge` names itself for the reflog. What it commits by itself is nobody's edit.
  if (has("MERGE_HEAD")) return byAgent && !process.env.GIT_REFLOG_ACTION;
  return byAgent || has("MERGE_MSG");
}

/** Why the coming commit must not be made, or null. `drafted`: the hook is `prepare-commit-msg`. */
export async function refusalOfCommit(
  drafted: boolean,
  executable: string,
): Promise<string | null> {
  if (!pathsMayBeHeld()) return null;
  const [root = "", gitDir = ""] = git("rev-parse", "--show-cdup", "--git-dir").split(/\n(.*)/s);
  if (drafted && !isJudgedWhenDrafted(gitDir)) return null;
  const paths = committedFiles(root, gitDir);
  const edits: Edits = { paths, change: "replace", claimed: [] };
  const refusal = await refusalOfEdits([edits], undefined, executable);
  return refusal !== null && existsSync(join(gitDir, "rebase-merge"))
    ? `${refusal}. The rebase has stopped here: go on with \`git rebase --continue\` once the file is free or yours, or undo it with \`git rebase --abort\``
    : refusal;
}
