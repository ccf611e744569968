import { posix } from "node:path";
import type { CallerFiles, Found } from "./caller-files.ts";

// Git's own files, read through the caller, whose machine may be another.

const { basename, dirname, join, resolve } = posix;
/** How much is read of a `.git` file or a config. A config starts with the section that matters. */
const GIT_FILE_BYTES = 16_384;

const ORIGIN = /^\[remote "origin"\][^[]*?^\s*url\s*=\s*"?([^\s"]+)/m;
/** Only the path's end, as a URL may start with a password. */
const OWNER_AND_NAME = /[:/]([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/;

/** The repository and branch that the caller is in, such as `acme/api on main`. */
export async function describeCheckout(files: CallerFiles): Promise<string | undefined> {
  const worktree = files.cwd && (await worktreesAround(files.cwd, files).next()).value;
  const marker = worktree && (await files.find(join(worktree.root, ".git")));
  const directories = marker && (await gitDirectoriesOf(worktree.root, marker, files));
  if (!directories) return undefined;
  const [, url = ""] =
    ORIGIN.exec(await readStart(join(directories.shared, "config"), files)) ?? [];
  const repository = OWNER_AND_NAME.exec(url)?.[1] ?? basename(worktree.main);
  const head = await readStart(join(directories.own, "HEAD"), files);
  // A repository that keeps its refs in a reftable has `.invalid` here.
  const [, branch] = /^ref: refs\/heads\/(?!\.invalid$)(.+)/.exec(head) ?? [];
  return branch ? `${repository} on ${branch}` : repository;
}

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
      const directories = !isPlain && (await gitDirectoriesOf(root, marker, files));
      yield { root, main: directories ? await mainCheckoutOf(directories.shared, files) : root };
    }
    if (root === dirname(root)) return;
  }
}

/** Empty for a file that is not there. */
async function readStart(file: string, files: CallerFiles): Promise<string> {
  if ((await files.find(file))?.shape !== "file") return "";
  return new TextDecoder().decode(await files.read(file, GIT_FILE_BYTES)).trim();
}

/** A worktree's own git directory, and the one that all of its repository's worktrees share. */
async function gitDirectoriesOf(
  root: string,
  marker: Found,
  files: CallerFiles,
): Promise<{ own: string; shared: string } | undefined> {
  const [, link] = /^gitdir:\s*(.+)/.exec(await readStart(marker.realPath, files)) ?? [];
  const gitDir = link ? await files.find(resolve(root, link)) : marker;
  if (gitDir?.shape !== "directory") return undefined;
  const common = await readStart(join(gitDir.realPath, "commondir"), files);
  const shared = await files.find(resolve(gitDir.realPath, common));
  return shared ? { own: gitDir.realPath, shared: shared.realPath } : undefined;
}

/** A bare or separate git directory names no main checkout, and then stands in for one. */
async function mainCheckoutOf(repository: string, files: CallerFiles): Promise<string> {
  const configs = await Promise.all(
    ["config.worktree", "config"].map((name) => readStart(join(repository, name), files)),
  );
  const [, named] = /^[ \t]*worktree[ \t]*=[ \t]*"?(.*?)"?\r?$/im.exec(configs.join("\n")) ?? [];
  if (named === undefined)
    return basename(repository) === ".git" ? dirname(repository) : repository;
  const checkout = resolve(repository, named.replace(/\\(["\\])/g, "$1"));
  return (await files.find(checkout))?.realPath ?? checkout;
}
