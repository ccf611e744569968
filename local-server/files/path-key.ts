import { posix } from "node:path";
import { BusError } from "../../packages/core/errors.ts";
import { hasWildcard } from "../../packages/core/resources/glob.ts";
import type { Resource, UnkeyedPath } from "../../packages/core/resources/resource.ts";
import { excerpt, shellWord } from "../../packages/core/text.ts";
import { type CallerFiles, expandTilde, type Found, requireCwd } from "./caller-files.ts";

const { basename, dirname, isAbsolute, join, relative, resolve } = posix;
const GIT_LINK_BYTES = 4096;

interface Location {
  /** The longest part of the path that exists. */
  existing: string;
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
  return { existing, found, missing };
}

/** Keys a path by the file that it names, so that every spelling and worktree agrees. */
export async function keyPath(
  { spelled, path }: UnkeyedPath,
  files: CallerFiles,
  reading: "glob" | "literal" = "glob",
): Promise<Resource> {
  // The part that exists is literal, whatever characters it has. Only the rest can be a glob.
  const { existing, found, missing } = await locate(path, files);
  const real = found?.realPath ?? existing;
  const [inMainCheckout, foldsCase] = await Promise.all([
    toMainCheckout(real, files),
    files.foldsCase(real),
  ]);
  const fold = (text: string): string => (foldsCase ? text.normalize().toLowerCase() : text);
  const machine = files.machine === null ? "" : `${files.machine}:`;
  const key = `path:${machine}${fold(join(inMainCheckout, ...missing)).replace(/\/$/, "")}`;

  if (missing.length === 0) return { key, spelled, extent: { shape: found?.shape ?? "directory" } };
  if (reading === "literal" || !hasWildcard(missing.join("/"))) {
    return { key, spelled, extent: { shape: "absent" } };
  }
  const pattern = fold(
    missing.slice(missing.findIndex((name) => /[*?[{]|[@!+]\(/.test(name))).join("/"),
  );
  if (/(?:^|[{,/])\.\.(?:$|[},/])/.test(pattern)) {
    throw new BusError(
      "invalid",
      `${excerpt(spelled)} has '..' inside a glob. Claim each part by itself`,
    );
  }
  return { key, spelled, extent: { shape: "glob", pattern } };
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

async function toMainCheckout(
  realPath: string,
  files: CallerFiles,
  passed: string[] = [],
): Promise<string> {
  for await (const { root, main } of worktreesAround(realPath, files)) {
    if (root === main || passed.includes(root)) continue;
    // A submodule's own checkout may lie in a linked worktree of the repository around it.
    return join(await toMainCheckout(main, files, [...passed, root]), relative(root, realPath));
  }
  return realPath;
}

interface Worktree {
  root: string;
  /** The same as `root`, unless this is a linked worktree. */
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
      yield {
        root,
        main: (marker.shape === "file" && (await mainCheckoutOf(root, files))) || root,
      };
    }
    if (root === dirname(root)) return;
  }
}

async function mainCheckoutOf(root: string, files: CallerFiles): Promise<string | undefined> {
  const readStart = async (file: string): Promise<string> =>
    new TextDecoder().decode(await files.read(file, GIT_LINK_BYTES)).trim();
  const gitDir = resolve(root, (await readStart(join(root, ".git"))).replace(/^gitdir:\s*/, ""));
  if (!(await files.find(join(gitDir, "commondir")))) return undefined;
  const common = await files.find(resolve(gitDir, await readStart(join(gitDir, "commondir"))));
  if (!common) return undefined;
  if (basename(common.realPath) === ".git") return dirname(common.realPath);
  // A submodule's repository names its checkout. A bare one has none, so its worktrees meet in it.
  const config = await readStart(join(common.realPath, "config"));
  const [, checkout = "."] = /^\s*worktree = "?(.*?)"?$/m.exec(config) ?? [];
  return resolve(common.realPath, checkout);
}
