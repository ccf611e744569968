import { resolve } from "node:path";
import { BusError, messageOf } from "../core/errors.ts";
import { mayBeGuarded } from "../guard/suspect.ts";
import type { Need } from "../protocol/operations/agents.ts";
import type { Payload } from "./payload.ts";
import { ask, inheritedBy, within } from "./server-line.ts";

const MERGE_WITHIN_MS = 40_000;
const EDIT_WITHIN_MS = 10_000;
const PATHS_PER_CALL = 200;
/** Codex also applies a patch that comes as a shell command. */
const PATCH_COMMAND = /^\s*(?:cd ['"]?([^'"&\n]*?)['"]? ?&& ?)?apply_?patch\b/;
const PATCHED_FILE = /^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)/gm;

async function judge(
  needs: Need[],
  paths: string[],
  conversation: string | undefined,
  executable: string,
): Promise<string | null> {
  const answer = await ask(
    "hook.guard",
    { inherited: inheritedBy(conversation), needs, paths },
    executable,
  );
  if (typeof answer === "string") throw new BusError("internal", "the local server is not running");
  return answer.result.refusal;
}

/** Why these files may not be changed, or null. Throws when that cannot be told. */
export async function refusalOfEdits(
  paths: string[],
  conversation: string | undefined,
  executable: string,
): Promise<string | null> {
  for (let from = 0; from < paths.length; from += PATHS_PER_CALL) {
    const some = paths.slice(from, from + PATHS_PER_CALL);
    const refusal = await within(EDIT_WITHIN_MS, judge([], some, conversation, executable));
    if (refusal !== null) return refusal;
  }
  return null;
}

function editedFiles({ tool, input, cwd = "." }: Payload): string[] {
  const file = input("file_path") ?? input("notebook_path");
  if (file !== undefined) return /^Write$|Edit$/.test(tool) ? [resolve(cwd, file)] : [];
  const command = input("command") ?? "";
  const inShell = PATCH_COMMAND.exec(command);
  if (tool !== "apply_patch" && !inShell) return [];
  const directory = resolve(cwd, inShell?.[1] ?? ".");
  return [...command.matchAll(PATCHED_FILE)].map(([, name = ""]) => resolve(directory, name));
}

/** Few commands need the shell parser, so it is built apart, beside the executable. */
function loadGuard(executable: string): typeof import("../guard/needs.ts") {
  return process.getBuiltinModule("node:module").createRequire(executable)("./guard.cjs");
}

async function needsOf({ tool, input, cwd = "." }: Payload, executable: string): Promise<Need[]> {
  if (tool.endsWith("__merge_pull_request")) {
    const number = input("pullNumber") ?? input("pull_number");
    const resource = `pr:${input("owner")}/${input("repo")}#${number}`;
    return [{ resource, act: "merge", claimed: [], released: [] }];
  }
  const command = tool === "apply_patch" ? "" : (input("command") ?? "");
  return mayBeGuarded(command) ? loadGuard(executable).needsOf(command, cwd) : [];
}

/** Why a tool call must not run, or null. In doubt a merge is refused, and an edit throws. */
export async function refusalOfTool(payload: Payload, executable: string): Promise<string | null> {
  const judged = needsOf(payload, executable).then((needs) =>
    needs.length > 0 ? judge(needs, [], payload.id, executable) : null,
  );
  const refusal = await within(MERGE_WITHIN_MS, judged).catch(
    (error: unknown) =>
      `cannot tell whether you hold the claim that this needs: ${messageOf(error)}`,
  );
  return refusal ?? refusalOfEdits(editedFiles(payload), payload.id, executable);
}
