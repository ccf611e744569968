import { attempt } from "../index.ts";

// One repository has many URLs. Its name is the last two names of the path, on which they agree.

/** `scheme://user:password@host:port/path`, or ssh's short `user@host:path`. */
const URL_FORM = /^[a-z][\w+.-]*:\/\/(?:.*@)?([^/:]*)[^/]*([^?#]*)/i;
const SSH_FORM = /^(?:[^/]*@)?([^/:]+):(.*)/;
/** Git hands what follows `helper::` to a program of that name. */
const HELPER = /^(?:[\w+.-]+::)+/;

/** Of a repository's name, as the inside of a character class. */
const NAME_CHARS = String.raw`\p{L}\p{M}\p{N}_.\-`;
const NOT_OF_NAME = RegExp(`[^${NAME_CHARS}]`, "gu");
/** The sources of patterns, which need the flag `u`: `owner/repo`, and the groups or host before it. */
export const REPOSITORY = `[${NAME_CHARS}]+/[${NAME_CHARS}]+`;
export const GROUPS = `(?:[${NAME_CHARS}]+/)*`;

/** Leaves out the user, the password and the query. Undefined for a folder. */
export function splitRemote(url: string): { host: string; path: string } | undefined {
  const address = url.replace(HELPER, "");
  const [, host, path = ""] = URL_FORM.exec(address) ?? SSH_FORM.exec(address) ?? [];
  if (!host) return undefined;
  return { host, path: asBySsh(host, attempt(() => decodeURIComponent(path)) ?? path) };
}

/** Over https, Azure leaves out a project that is named as its repository, and Gerrit adds `/a`. */
function asBySsh(host: string, path: string): string {
  if (/^dev\.azure\.com$/i.test(host)) return path.replace(/^\/[^/]+\/_git\/([^/]+)/, "/$1/$1");
  return /gerrit|review|googlesource/i.test(host) ? path.replace(/^\/a\//, "/") : path;
}

/** Undefined for a folder, and for a URL with fewer than two names in its path. */
export function repoOfRemote(url: string): string | undefined {
  return repoOfPath(splitRemote(url)?.path ?? "");
}

/** The last two names, if it has two. Azure's https URLs have a `_git` between them. */
export function repoOfPath(path: string): string | undefined {
  const names = path
    .normalize()
    .toLowerCase()
    .split("/")
    .map((name) => name.replace(/(?:\.git)+$/, "").replace(/^~/, ""))
    .filter((name) => name !== "" && name !== "_git")
    .map((name) => name.replace(NOT_OF_NAME, "-"));
  return names.length < 2 ? undefined : names.slice(-2).join("/");
}
