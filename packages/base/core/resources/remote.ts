import { attempt } from "../index.ts";

// One repository has many URLs. Its name is the last two names of the path, on which they agree.

/** `scheme://user:password@host:port/path`, or ssh's short `user@host:path`. */
const URL_FORM = /^[a-z][\w+.-]*:\/\/(?:.*@)?([^/:]*)[^/]*([^?#]*)/i;
const SSH_FORM = /^(?:[^/]*@)?([^/:]+):(.*)/;
/** Git hands what follows `helper::` to a program of that name. */
const HELPER = /^(?:[\w+.-]+::)+/;

/** Leaves out the user, the password and the query. Undefined for a folder. */
export function splitRemote(url: string): { host: string; path: string } | undefined {
  const address = url.replace(HELPER, "");
  const [, host, path = ""] = URL_FORM.exec(address) ?? SSH_FORM.exec(address) ?? [];
  return host ? { host, path: attempt(() => decodeURIComponent(path)) ?? path } : undefined;
}

/** Undefined for a folder, and for a URL with fewer than two names in its path. */
export function repoOfRemote(url: string): string | undefined {
  return repoOfPath(splitRemote(url)?.path ?? "");
}

/** The last two names, if it has two. Azure's https URLs have a `_git` between them. */
export function repoOfPath(path: string): string | undefined {
  const names = path
    .toLowerCase()
    .split("/")
    .map((name) => name.replace(/(?:\.git)+$/, "").replace(/^~/, ""))
    .filter((name) => name !== "" && name !== "_git")
    .map((name) => name.replace(/[^\w.-]/g, "-"));
  return names.length < 2 ? undefined : names.slice(-2).join("/");
}
