import { posix } from "node:path";
import { BusError, excerpt, shellWord } from "../../packages/base/core/index.ts";
import {
  type Extent,
  hasWildcard,
  type Resource,
  type UnkeyedPath,
} from "../../packages/base/core/resources/index.ts";
import { type CallerFiles, expandTilde, type Found, requireCwd } from "./caller-files.ts";

const { basename, dirname, isAbsolute, join, relative, resolve } = posix;
/** How much is read of a `.git` file or a config. A config starts with the section that matters. */
const GIT_FILE_BYTES = 16_384;

interface Location {
  /** The longest part of the path that exists. */
  found: Found | null;
  /** The names that follow it. */
  missing: string[];
}

export async function locate(typed: string, files: CallerFiles): Promise<Location> {
  const path = expandTilde(typed, files);
  const missing: string[] = [];
  let existing = isAbsolute(path) ? resolve(path) : await fromWorktreeRoot(path, files);
  let found = await files.find(existing);
  while (!found && existing !== "/") {
    missing.unshift(basename(existing));
    existing = dirname(existing);
    found = await files.find(existing);
  }
  return { found, missing };
}

/** Keys a path by the file that it names, so that every spelling and worktree agrees. */
export async function keyPath(
  { spelled, path }: UnkeyedPath,
  files: CallerFiles,
  reading: "glob" | "literal" = "glob",
): Promise<Resource> {
  // The part that exists is literal, whatever characters it has. Only the rest can be a glob.
  const { found, missing } = await locate(path, files);
  const real = found?.realPath ?? "/";
  const [{ path: inMainCheckout, worktree }, foldsCase] = await Promise.all([
    toMainCheckout(real, files),
    files.foldsCase(real),
  ]);
  const fold = (text: string): string => (foldsCase ? text.normalize().toLowerCase() : text);
  const machine = files.machine === null ? "" : `${files.machine}:`;
  const key = `path:${machine}${fold(join(inMainCheckout, ...missing)).replace(/\/$/, "")}`;
  const keyed = (extent: Extent): Resource => ({ key, spelled, extent: { ...extent, worktree } });

  if (missing.length === 0) return keyed({ shape: found?.shape ?? "directory" });
  if (reading === "literal" || !hasWildcard(missing.join("/"))) return keyed({ shape: "absent" });
  const firstWild = missing.findIndex((name) => /[*?[{]|[@!+]\(/.test(name));
  const pattern = fold(missing.slice(firstWild).join("/"));
  if (/(?:^|[{,/])\.\.(?:$|[},/])/.test(pattern)) {
    throw new BusError(
      "invalid",
      `${excerpt(spelled)} has '..' inside a glob. Claim each part by itself`,
    );
  }
  return keyed({ shape: "glob", pattern });
}

async function fromWorktreeRoot(path: string, files: CallerFiles): Promise<string> {
  const cwd = requireCwd(files, path);
  const { value: worktree } = await worktreesAround(cwd, files).next();
  if (!worktree) {
    throw new BusError(
      "invalid",
      `${excerpt(path)} is relative, and ${cwd} is not in a git repository. ` +
        `Write it in full: ${shellWord(`path:${resolve(cwd, path)}`)}`,
    );
  }
  const [first = "", ...rest] = posix.normalize(path).split("/");
  const repoNames = [worktree.root, worktree.main].map((folder) => basename(folder));
  if (repoNames.includes(first) && !(await files.find(join(worktree.root, first)))) {
    throw new BusError(
      "invalid",
      `${excerpt(path)} does not exist, and starts with the repository's own folder. ` +
        `Paths are read from its root: write ${shellWord(`path:${rest.join("/") || "."}`)}`,
    );
  }
  return resolve(worktree.root, path);
}

const isWithin = (path: string, directory: string): boolean =>
  `${path}/`.startsWith(`${directory}/`);

async function toMainCheckout(
  realPath: string,
  files: CallerFiles,
  passed: string[] = [],
): Promise<{ path: string; worktree?: string }> {
  for await (const { root, main } of worktreesAround(realPath, files)) {
    // A repository may be kept inside the folder whose `.git` names it, as `.bare` often is.
    const isThere = isWithin(main, root) && isWithin(realPath, main);
    if (isThere || passed.includes(root)) continue;
    // A submodule's own checkout may lie in a linked worktree of the repository around it.
    const { path } = await toMainCheckout(main, files, [...passed, root]);
    return { path: join(path, relative(root, realPath)), worktree: root };
  }
  return { path: realPath };
}

interface Worktree {
  root: string;
  /** The main checkout, whose paths are the keys for every worktree. In a plain one, `root`. */
  main: string;
}

/** The nearest first. A submodule is one too, and may lie inside a linked worktree. */
async function* worktreesAround(
  path: string,
  files: CallerFiles,
): AsyncGenerator<Worktree, undefined> {
  for (let root = path; ; root = dirname(root)) {
    const marker = await files.find(join(root, ".git"));
    if (marker) {
      const isPlain = marker.shape !== "file" && marker.realPath === join(root, ".git");
      const repository = !isPlain && (await repositoryOf(root, marker, files));
      yield { root, main: repository ? await mainCheckoutOf(repository, files) : root };
    }
    if (root === dirname(root)) return;
  }
}

/** Empty for a file that is not there. */
async function readStart(file: string, files: CallerFiles): Promise<string> {
  if ((await files.find(file))?.shape !== "file") return "";
  return new TextDecoder().decode(await files.read(file, GIT_FILE_BYTES)).trim();
}

/** The directory that all of a repository's worktrees share. */
async function repositoryOf(
  root: string,
  marker: Found,
  files: CallerFiles,
): Promise<string | undefined> {
  const [, link] = /^gitdir:\s*(.+)/.exec(await readStart(marker.realPath, files)) ?? [];
  const gitDir = link ? await files.find(resolve(root, link)) : marker;
  if (gitDir?.shape !== "directory") return undefined;
  const common = await readStart(join(gitDir.realPath, "commondir"), files);
  return (await files.find(resolve(gitDir.realPath, common)))?.realPath;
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
