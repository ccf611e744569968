import { parseRepo, type Resource } from "../resources/index.ts";

// Which claims the relay settles without being asked to, and what it learns of them.

/** Stands for the reason of a thread that has not joined the shared space. */
export const UNDISCLOSED = "undisclosed";

function isPullRequest(key: string): boolean {
  return key.startsWith("pr:");
}

/**
 * Whether a server with a relay shares a claim unasked. Any machine can merge a pull request, and
 * only the relay can keep the others out. A bare `pr:7` may be of any repository, so only `*` makes
 * it local.
 */
export function isSharedByDefault({ key }: Resource, localRepos: string | null): boolean {
  if (!isPullRequest(key)) return false;
  const isLocal = (entry: string): boolean =>
    key.startsWith(entry.endsWith("*") ? `pr:${entry.slice(0, -1)}` : `pr:${entry}#`);
  return !localRepos?.split(",").some(isLocal);
}

/** Whether `key` is that of a lease on a shared board, or of a wait for one. */
export function isOfBoard(key: string): boolean {
  return /^(?:task:[A-Z][A-Z0-9]*-\d+|tasks:[A-Z][A-Z0-9]*)@[a-z0-9-]+$/.test(key);
}

/** Whether only a thread that has joined the shared space may have a shared claim on `key`. */
export function needsJoin(key: string): boolean {
  return !isPullRequest(key) && !isOfBoard(key);
}

/** Reads a list of `owner/repo`, `owner/*` and `*`. */
export function parseLocalRepos(text: string): string {
  const parseEntry = (entry: string): string => {
    if (entry === "*") return entry;
    const owner = /^(?:\S*github\.com[/:])?([\w.-]+)\/\*$/i.exec(entry)?.[1];
    return owner === undefined ? parseRepo(entry) : `${owner.toLowerCase()}/*`;
  };
  return (text.match(/[^\s,]+/g) ?? [text]).map(parseEntry).join(",");
}

/** What follows the resource in a command that is sure to reach this scope. */
export function scopeFlag(shared: boolean, sharedByDefault: boolean): string {
  if (shared) return " --shared";
  return sharedByDefault ? " --local" : "";
}
