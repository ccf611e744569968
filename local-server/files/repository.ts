import { posix } from "node:path";
import { repoOfPath, repoOfRemote, splitRemote } from "../../packages/base/core/resources/index.ts";
import type { CallerFiles } from "./caller-files.ts";
import { gitDirectoriesOf, readGitFile, worktreesAround } from "./checkout.ts";
import { ALWAYS_INCLUDED, EVER_INCLUDED, type GitConfig, readGitConfig } from "./git-includes.ts";

const { basename, join, relative, resolve } = posix;

/** How many clones of clones are followed to the one that has a remote. */
const MOST_HOPS = 4;

/** Where a path is, in terms that every clone agrees on. */
export interface InRepository {
  /** Such as `acme/api`, in lower case. Null if neither a remote nor `bus.repository` names it. */
  repository: string | null;
  /** From the root of the worktree, as this file system spells it. Empty for the root itself. */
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
  return { repository: await repositoryAt(root, files), path: relative(root, realPath) };
}

/** The name of the repository that is checked out at `root`, or is bare there. */
async function repositoryAt(
  root: string,
  files: CallerFiles,
  hops: number = 0,
): Promise<string | null> {
  const gitDir = (await gitDirectoriesOf(root, files))?.shared ?? root;
  const config = await readGitConfig(join(gitDir, "config"), ALWAYS_INCLUDED, files);
  const chosen = config.get("bus.repository")?.at(-1);
  if (chosen) return repoOfUrl(chosen) ?? repoOfName(chosen);
  const remote = mainRemote(config);
  if (!remote) return null;
  // A URL that has a name keeps it, since `insteadOf` may lead to a mirror under another.
  const url = repoOfRemote(remote) ? remote : await unabbreviated(remote, config, files);
  const named = repoOfUrl(url);
  if (named) return named;
  const written = resolve(root, url.replace(/^file:\/\//, ""));
  const source = await files.find(written).catch(() => null);
  const folder = source?.realPath ?? written;
  const inherited = source && hops < MOST_HOPS && (await repositoryAt(folder, files, hops + 1));
  return inherited || repoOfName(folder);
}

/** A fork's `upstream` is what its other clones call `origin`. */
function mainRemote(config: GitConfig): string | undefined {
  const all = [...config.keys()].filter((name) => /^remote\..+\.url$/.test(name));
  const preferred = ["remote.upstream.url", "remote.origin.url"].find((name) => config.has(name));
  const remote = preferred ?? (all.length === 1 ? all[0] : undefined);
  return remote && config.get(remote)?.[0];
}

/** Applies the longest `url.BASE.insteadOf` that matches, of the clone's config or its user's. */
async function unabbreviated(url: string, own: GitConfig, files: CallerFiles): Promise<string> {
  const rules = [...own, ...(await userGitConfig(files))].flatMap(([name, prefixes]) => {
    const [, base] = /^url\.(.+)\.insteadof$/.exec(name) ?? [];
    return base ? prefixes.map((prefix) => ({ base, prefix })) : [];
  });
  const [rule] = rules
    .filter(({ prefix }) => url.startsWith(prefix))
    .sort((a, b) => b.prefix.length - a.prefix.length);
  return rule ? rule.base + url.slice(rule.prefix.length) : url;
}

/** With the files that it includes, on whatever condition: they only add abbreviations here. */
async function userGitConfig(files: CallerFiles): Promise<[string, string[]][]> {
  const { userHome } = files;
  if (userHome === null) return [];
  const configs = [".gitconfig", ".config/git/config"].map((name) =>
    readGitConfig(join(userHome, name), EVER_INCLUDED, files).catch(() => []),
  );
  return (await Promise.all(configs)).flatMap((config) => [...config]);
}

/** Undefined for a folder. The host counts only where the path is one name, since it has aliases. */
function repoOfUrl(url: string): string | undefined {
  const remote = splitRemote(url);
  return remote && repoOfName(`${remote.host}/${remote.path}`);
}

/** A single name stands for both owner and repository. */
function repoOfName(path: string): string {
  return repoOfPath(path) ?? repoOfPath(`${path}/${path}`) ?? "-/-";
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
