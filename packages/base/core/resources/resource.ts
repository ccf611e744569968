import { BusError, boundedText, excerpt, LIMITS, THREAD_PATTERN, unquote } from "../index.ts";
import type { Keyed, Resource, UnkeyedPath } from "./records.ts";
import { GROUPS, REPOSITORY, repoOfPath, repoOfRemote } from "./remote.ts";
import { parseSharedPath } from "./shared-path.ts";

const FORMS =
  "pr:N, pr:owner/repo#N, task:KEY, branch:[owner/repo:]NAME, path:PATH, thread:ID, " +
  "store:memory|tasks|bus or lock:NAME";
const REPO = /^[\w.-]+\/[\w.-]+$/;
const PATH_IN_REPO = RegExp(`^(${REPOSITORY}):/(.*)$`, "su");
const PULL_REQUEST = /^(?:([\w.-]+\/[\w.-]+)#|#?)0*([1-9]\d{0,14})$/;
const PULL_REQUEST_URL =
  /^(?:https?:\/\/)?(?:www\.)?github\.com\/([\w.-]+\/[\w.-]+)\/pull\/0*([1-9]\d{0,14})(?:[/?#]\S*)?$/i;
const ONE_WORD = /^[^\s\p{C}]+$/u;
/** A list of names, or one with a quote left over, would be a key that nobody else asks for. */
const NOT_ONE_NAME = /[,;]|^["'`“‘]|["`”]$/;
/** Every name that git has for one branch. */
const BRANCH_PREFIX = /^(?:refs\/heads\/|(?:(?:refs\/)?remotes\/)?(?:origin|upstream)\/)+(?=.)/;
/** `owner/repo`, perhaps under groups. A folder's path does not match. */
const REPO_IN_GROUPS = RegExp(`^(?![.-])${GROUPS}${REPOSITORY}/?$`, "u");

export function parseResource(text: string, defaultRepo: string | null): Resource | UnkeyedPath {
  const spelled = boundedText("the resource", text, LIMITS.resourceChars);
  const [type, name] = typeAndName(spelled);
  if (type === "path" && /^\P{Cc}+$/u.test(name)) return parsePath(spelled, name.trim());
  const canonical = canonicalName(type, unquote(name), defaultRepo);
  if (canonical === undefined) {
    const cause = /[,;]/.test(name) ? "a , or ; makes it a list. Name one" : `write ${FORMS}`;
    throw new BusError("invalid", `${excerpt(spelled)} is not a resource: ${cause}`);
  }
  // A key can be longer than its spelling, by a default repository or by normalising.
  const key = boundedText("the resource", `${type}:${canonical}`, LIMITS.resourceChars);
  // Other servers see a claim's spelling, and a remote's URL may hold a password.
  return { key, spelled: type === "branch" && /:.*:/.test(name) ? key : spelled };
}

function parsePath(spelled: string, path: string): Resource | UnkeyedPath {
  const [, typed = "", within = ""] = PATH_IN_REPO.exec(unquote(path)) ?? [];
  const repo = repoOfPath(typed);
  return repo ? { ...parseSharedPath(repo, within), spelled } : { spelled, path };
}

/** A pull request that names its repository needs no `pr:`. */
export function typeAndName(spelled: string): [type: string, name: string] {
  const [, type, name = ""] = /^([a-z]+):(?!\/\/(?:www\.)?github)(.*)$/is.exec(spelled) ?? [];
  if (type !== undefined) return [type.toLowerCase(), name];
  return [spelled.includes("/") ? "pr" : "", spelled];
}

function canonicalName(type: string, name: string, defaultRepo: string | null): string | undefined {
  switch (type) {
    case "pr": {
      const [, repo = defaultRepo, number] =
        PULL_REQUEST.exec(name) ?? PULL_REQUEST_URL.exec(name) ?? [];
      return number && repo ? `${parseRepo(repo)}#${number}` : number;
    }
    case "branch": {
      const { repo, branch } = splitBranch(name);
      // No branch has a colon, so this is a repository that could not be read.
      if (branch.includes(":")) return undefined;
      return oneName(branch) && oneName(repo ? `${repo}:${branch}` : branch);
    }
    case "task":
    case "lock":
      return oneName(name);
    case "thread":
      return THREAD_PATTERN.test(name) ? name : undefined;
    case "store":
      return /^(memory|tasks|bus)$/i.test(name) ? name.toLowerCase() : undefined;
    default:
      return undefined;
  }
}

function oneName(name: string): string | undefined {
  return ONE_WORD.test(name) && !NOT_ONE_NAME.test(name) ? name.normalize() : undefined;
}

/** Reads what follows `branch:`. Git allows no colon in a branch's name, so the last one divides. */
export function splitBranch(name: string): { repo: string | undefined; branch: string } {
  const colon = name.lastIndexOf(":");
  const before = name.slice(0, Math.max(0, colon));
  const repo = REPO_IN_GROUPS.test(before) ? repoOfPath(before) : repoOfRemote(before);
  return { repo, branch: (repo ? name.slice(colon + 1) : name).replace(BRANCH_PREFIX, "") };
}

/** Reads `owner/repo`, or the repository's GitHub URL. */
export function parseRepo(text: string): string {
  const repo = text
    .trim()
    .replace(/^(?:https?:\/\/|git@)?(?:www\.)?github\.com[/:]/i, "")
    .replace(/(?:\.git)*\/?$/, "");
  if (REPO.test(repo)) return repo.toLowerCase();
  throw new BusError("invalid", `${excerpt(text)} is not a repository: write owner/repo`);
}

/** The part of a path's key that holds no wildcard, without the `/` that ends a repository's root. */
export function literalPart({ key, extent }: Keyed): string {
  if (extent?.shape === "glob") return key.slice(0, -extent.pattern.length - 1);
  return key.endsWith("/") ? key.slice(0, -1) : key;
}
