import { resolve } from "node:path";
import { BusError, excerpt } from "../../base/core/index.ts";
import type { Edits, GuardedAction } from "../../base/protocol/index.ts";
import type { Payload } from "./payload.ts";

// What an agent's tools do, other than its shell.

/** What the guard has to judge of one tool call. */
export interface Effects {
  actions: GuardedAction[];
  edits: Edits[];
}

const PATCHED_FILE = /^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)/gm;

/** The files that a patch in the format of Codex's `apply_patch` changes. */
export function patchedFiles(patch: string): string[] {
  return [...patch.matchAll(PATCHED_FILE)].map(([, name = ""]) => name);
}

/** As globs, for the gate. */
export const EDIT_TOOLS = ["apply_patch", "Write", "*Edit"];
const IS_EDIT = new RegExp(`^(?:${EDIT_TOOLS.join("|").replaceAll("*", "[A-Za-z]*")})$`);

/** By absolute path. Undefined for a tool that edits nothing by itself. */
export function editedFiles({ tool, input, cwd = "." }: Payload): string[] | undefined {
  if (!IS_EDIT.test(tool)) return undefined;
  const files =
    tool === "apply_patch"
      ? patchedFiles(input("command") ?? "")
      : [input("file_path") ?? input("notebook_path") ?? []].flat();
  return files.map((file) => resolve(cwd, file));
}

/** Allowed without asking, since an agent that is woken while its user is away must read why. */
export const READS_MAIL = "bus recv";

// Each MCP server has its own names for the tool that merges, and for its fields.
const PR = "(?:pull_?requests?|merge_requests?|prs?|mrs?)";
const MERGES = new RegExp(
  `_(?:(?:merge|accept|enqueue)_(?:an?_)?${PR}_|merge_stack|${PR}_merge(?:_async)?_$|auto_?merge_|to_merge_queue)`,
);
const ONLY_MENTIONS = /_(?:get|list|search|view|read|check|is|can|status|disable|cancel|remove)_/;

const NUMBER =
  "pull_number pr_number pull_request_number pull_request_id pr_id merge_request_iid iid index number pr";
const REPOSITORY =
  "repository_full_name repo_full_name repository repo repo_name repo_slug project_id project";
const OWNER = "owner repo_owner org workspace";
const ADDRESS = "pr_url pull_request_url url pr";
const PULL_REQUEST_URL = /^https?:\/\/[^/]+\/([^/]+\/[^/]+)\/pull\/(\d+)/i;

export function resourceAt(url: string): string | undefined {
  const [, repo, number] = PULL_REQUEST_URL.exec(url) ?? [];
  return repo && `pr:${repo}#${number}`;
}

function merges(tool: string, method: string | undefined): boolean {
  // What follows the server's name, as `_words_`.
  const name = `_${tool.split("__").slice(2).join("_")}_`
    .replace(/(?<=[a-z])(?=[A-Z])|-/g, "_")
    .toLowerCase();
  if (name.includes("pull_request_write")) return method === "merge";
  // A bare `merge` may as well be of branches or of documents.
  if (name === "_merge_") return /hub|lab|gitea|bitbucket/i.test(tool);
  return MERGES.test(name) && !ONLY_MENTIONS.test(name);
}

/** The PR that a tool merges, if it merges one. Throws when its input does not say which. */
export function mergedByTool(tool: string, input: Payload["input"]): string | undefined {
  if (!tool.startsWith("mcp__") || !merges(tool, input("method"))) return undefined;
  const camel = (name: string): string => name.replace(/_(.)/g, (_, a: string) => a.toUpperCase());
  const values = (names: string): string[] =>
    names.split(" ").flatMap((name) => input(name) ?? input(camel(name)) ?? []);
  const [addressed] = values(ADDRESS).flatMap((url) => resourceAt(url) ?? []);
  if (addressed) return addressed;
  const [number] = values(NUMBER).flatMap((value) => /^#?(\d+)$/.exec(value)?.[1] ?? []);
  if (number === undefined) {
    throw new BusError(
      "invalid",
      `${excerpt(tool)} merges a PR, and which one cannot be read from its input. Use: gh pr merge NUMBER -R OWNER/REPO`,
    );
  }
  const [owner] = values(OWNER);
  const repo = values(REPOSITORY)
    .map((name) => (owner && !name.includes("/") ? `${owner}/${name}` : name))
    .find((name) => /^[\w.-]+\/[\w.-]+$/.test(name));
  return repo ? `pr:${repo}#${number}` : `pr:${number}`;
}
