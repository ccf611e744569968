import { posix } from "node:path";
import {
  BusError,
  boundedText,
  excerpt,
  LIMITS,
  shellWord,
} from "../../packages/base/core/index.ts";
import {
  counterpartOf,
  foldName,
  globOf,
  type Resource,
  sharedPath,
  type UnkeyedPath,
} from "../../packages/base/core/resources/index.ts";
import {
  type CallerFiles,
  expandTilde,
  type Found,
  remembering,
  requireCwd,
} from "./caller-files.ts";
import { worktreesAround } from "./checkout.ts";
import { findRepository } from "./repository.ts";

const { basename, dirname, isAbsolute, join, relative, resolve } = posix;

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
  disk: CallerFiles,
  reading: "glob" | "literal" = "glob",
): Promise<Resource> {
  const files = remembering(disk);
  // The part that exists is literal, whatever characters it has. Only the rest can be a glob.
  const { found, missing } = await locate(path, files);
  const real = found?.realPath ?? "/";
  const [{ path: inMainCheckout, worktree }, foldsCase, place] = await Promise.all([
    toMainCheckout(real, files),
    files.foldsCase(real),
    findRepository(real, files),
  ]);
  const fold = (text: string): string => (foldsCase ? foldName(text) : text);
  const machine = files.machine === null ? "" : `${files.machine}:`;
  const key = `path:${machine}${fold(join(inMainCheckout, ...missing)).replace(/\/$/, "")}`;
  const glob = reading === "glob" ? globOf(missing.map(fold)) : undefined;
  const shape = glob ?? { shape: missing.length > 0 ? "absent" : (found?.shape ?? "directory") };
  const within = [place?.path, ...missing].filter(Boolean).join("/");
  const counterpart = place?.repository ? sharedPath(place.repository, within, shape) : undefined;
  return { key, spelled, extent: { ...shape, worktree, counterpart } };
}

/** The path of the repository that a path in one of its clones stands for. */
export function asSharedPath(local: Resource): Resource {
  const shared = counterpartOf(local);
  if (!shared) {
    throw new BusError(
      "invalid",
      `${excerpt(local.spelled)} cannot be --shared, as it is not in a git repository that has a name. ` +
        "Add a remote called origin, or run in every clone: git config bus.repository OWNER/REPO",
    );
  }
  boundedText("the resource", shared.key, LIMITS.resourceChars);
  return shared;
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
