import { posix } from "node:path";
import { attempt } from "../../packages/base/core/index.ts";
import type { CallerFiles } from "./caller-files.ts";
import { gitDirectoriesOf, readGitFile, worktreesAround } from "./checkout.ts";
import { type GitConfig, parseGitConfig } from "./git-config.ts";

const { basename, join, relative, resolve } = posix;

/** `scheme://user:password@host:port/path`, or ssh's short `user@host:path`. */
const URL_FORM = /^[a-z][\w+.-]*:\/\/(?:.*@)?([^/:]*)[^/]*([^?#]*)/i;
const SSH_FORM = /^(?:[^/]*@)?([^/:]+):(.*)/;
/** How many clones of clones are followed to the one that has a remote. */
const MOST_HOPS = 4;

/** Where a path is, in terms that every clone agrees on. */
export interface InRepository {
  /** Such as `acme/api`, in lower case. Null if neither a remote nor `bus.repository` names it. */
  repository: string | null;
  /** The root of the worktree. */
  root: string;
  /** From `root`, as this file system spells it. Empty for the root itself. */
  path: string;
}

/** The innermost checkout around an absolute path that has no symlinks. It need not exist. */
export async function findRepository(
  realPath: string,
  files: CallerFiles,
): Promise<InRepository | undefined> {
  const { value: worktree } = await worktreesAround(realPath, files).next();
  if (!worktree) return undefined;
  const { root } = worktree;
  return { repository: await repositoryAt(root, files), root, path: relative(root, realPath) };
}

/** The name of the repository that is checked out at `root`, or is bare there. */
export async function repositoryAt(
  root: string,
  files: CallerFiles,
  hops: number = 0,
): Promise<string | null> {
  const gitDir = (await gitDirectoriesOf(root, files))?.shared ?? root;
  const config = parseGitConfig(await readGitFile(join(gitDir, "config"), files));
  const chosen = config.get("bus.repository")?.at(-1);
  if (chosen) return nameInUrl(chosen) ?? nameOf(chosen);
  const url = mainRemote(config);
  if (!url) return null;
  const named = nameInUrl(url);
  if (named) return named;
  const written = resolve(root, url.replace(/^file:\/\//, ""));
  const source = await files.find(written).catch(() => null);
  const folder = source?.realPath ?? written;
  const inherited = source && hops < MOST_HOPS && (await repositoryAt(folder, files, hops + 1));
  return inherited || nameOf(folder);
}

/** A fork's `upstream` is what its other clones call `origin`. */
function mainRemote(config: GitConfig): string | undefined {
  const all = [...config.keys()].filter((name) => /^remote\..+\.url$/.test(name));
  const preferred = ["remote.upstream.url", "remote.origin.url"].find((name) => config.has(name));
  const remote = preferred ?? (all.length === 1 ? all[0] : undefined);
  return remote && config.get(remote)?.[0];
}

/** Undefined for a folder. The host counts only where the path is one name, since it has aliases. */
function nameInUrl(url: string): string | undefined {
  const [, host, path = ""] = URL_FORM.exec(url) ?? SSH_FORM.exec(url) ?? [];
  return host ? nameOf(`${host}/${attempt(() => decodeURIComponent(path)) ?? path}`) : undefined;
}

/** The last two names of a path. Azure's https URLs have a `_git` between them. */
function nameOf(path: string): string {
  const names = path
    .toLowerCase()
    .replace(/(?:\/?\.git|\/)+$/, "")
    .split("/")
    .filter((name) => name !== "" && name !== "_git")
    .map((name) => name.replace(/^~(?=.)/, "").replace(/[^\w.-]/g, "-"));
  const [name = "-", owner = name] = names.reverse();
  return `${owner}/${name}`;
}

/** The repository and branch that the caller is in, such as `acme/api on main`. */
export async function describeCheckout(files: CallerFiles): Promise<string | undefined> {
  const worktree = files.cwd && (await worktreesAround(files.cwd, files).next()).value;
  const directories = worktree && (await gitDirectoriesOf(worktree.root, files));
  if (!directories) return undefined;
  const repository = (await repositoryAt(worktree.root, files)) ?? basename(worktree.main);
  const head = await readGitFile(join(directories.own, "HEAD"), files);
  // A repository that keeps its refs in a reftable has `.invalid` here.
  const [, branch] = /^ref: refs\/heads\/(?!\.invalid$)(.+)/.exec(head) ?? [];
  return branch ? `${repository} on ${branch}` : repository;
}
