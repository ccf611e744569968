import { posix } from "node:path";
import type { CallerFiles } from "./caller-files.ts";
import { variablesIn } from "./git-config.ts";

// Git's own files, read through the caller, whose machine may be another.

const { basename, dirname, join, resolve } = posix;
/** How much is read of one. A config grows with each branch, and a new remote comes at its end. */
const GIT_FILE_BYTES = 1024 * 1024;

interface Worktree {
  root: string;
  /** The main checkout, whose paths are the keys for every worktree. In a plain one, `root`. */
  main: string;
}

/** The nearest first. A submodule is one too, and may lie inside a linked worktree. */
export async function* worktreesAround(
  path: string,
  files: CallerFiles,
): AsyncGenerator<Worktree, undefined> {
  for (let root = path; ; root = dirname(root)) {
    const marker = await files.find(join(root, ".git"));
    if (marker) {
      const isPlain = marker.shape !== "file" && marker.realPath === join(root, ".git");
      const directories = !isPlain && (await gitDirectoriesOf(root, files));
      yield { root, main: directories ? await mainCheckoutOf(directories.shared, files) : root };
    }
    if (root === dirname(root)) return;
  }
}

/** Empty for a file that is not there. */
export async function readGitFile(file: string, files: CallerFiles): Promise<string> {
  if ((await files.find(file))?.shape !== "file") return "";
  return new TextDecoder().decode(await files.read(file, GIT_FILE_BYTES)).trim();
}

/** A worktree's own git directory, and the one that all of its repository's worktrees share. */
export async function gitDirectoriesOf(
  root: string,
  files: CallerFiles,
): Promise<{ own: string; shared: string } | undefined> {
  const marker = await files.find(join(root, ".git"));
  const pointer = marker?.shape === "file" ? await readGitFile(marker.realPath, files) : "";
  const [, link] = /^gitdir:\s*(.+)/.exec(pointer) ?? [];
  const gitDir = link ? await files.find(resolve(root, link)) : marker;
  if (gitDir?.shape !== "directory") return undefined;
  const common = await readGitFile(join(gitDir.realPath, "commondir"), files);
  const shared = common ? await files.find(resolve(gitDir.realPath, common)) : gitDir;
  return shared ? { own: gitDir.realPath, shared: shared.realPath } : undefined;
}

/** A bare or separate git directory names no main checkout, and then stands in for one. */
async function mainCheckoutOf(repository: string, files: CallerFiles): Promise<string> {
  const configs = await Promise.all(
    ["config.worktree", "config"].map((name) => readGitFile(join(repository, name), files)),
  );
  const [, named] =
    [...variablesIn(configs.join("\n"))].find(([name]) => name === "core.worktree") ?? [];
  if (named === undefined)
    return basename(repository) === ".git" ? dirname(repository) : repository;
  const checkout = resolve(repository, named);
  return (await files.find(checkout))?.realPath ?? checkout;
}
