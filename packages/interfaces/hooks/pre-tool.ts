import { resolve } from "node:path";
import { messageOf } from "../../base/core/errors.ts";
import type { Reading } from "../guard/needs.ts";
import { patchedFiles } from "../guard/patch.ts";
import { mayBeGuarded, mayChangeFiles } from "../guard/suspect.ts";
import { mergedByTool } from "../guard/tools.ts";
import { pathsMayBeHeld, refusalOfEdits, refusalOfNeeds } from "./judge.ts";
import type { Payload } from "./payload.ts";
import { within } from "./server-line.ts";

/** Well inside the time that the programs give a hook. */
const WITHIN_MS = 40_000;

/** Few commands need the shell parser, so it is built apart, beside the executable. */
function loadGuard(executable: string): typeof import("../guard/needs.ts") {
  return process.getBuiltinModule("node:module").createRequire(executable)("./guard.cjs");
}

/** Undefined for a tool that edits nothing by itself. */
function editedFiles({ tool, input }: Payload): string[] | undefined {
  if (tool === "apply_patch") return patchedFiles(input("command") ?? "");
  if (!/^Write$|^[A-Za-z]*Edit$/.test(tool)) return undefined;
  return [input("file_path") ?? input("notebook_path") ?? []].flat();
}

async function readTool(payload: Payload, executable: string): Promise<Reading> {
  const { tool, input, cwd = "." } = payload;
  const merged = mergedByTool(tool, input);
  if (merged !== undefined) {
    const need = { resource: merged, claimed: [], released: [], forced: false };
    return { needs: [{ ...need, act: "merge" }], edits: [] };
  }
  const paths = editedFiles(payload)?.map((file) => resolve(cwd, file));
  if (paths) {
    return { needs: [], edits: pathsMayBeHeld() ? [{ paths, change: "write", claimed: [] }] : [] };
  }
  const command = input("command") ?? "";
  const watchesFiles = mayChangeFiles(command) && pathsMayBeHeld();
  if (!watchesFiles && !mayBeGuarded(command)) return { needs: [], edits: [] };
  return loadGuard(executable).readLine(command, cwd, watchesFiles);
}

/** Why a tool call must not run, or null. In doubt it is refused. */
export function refusalOfTool(payload: Payload, executable: string): Promise<string | null> {
  const judge = async (): Promise<string | null> => {
    const { needs, edits } = await readTool(payload, executable);
    return (
      (await refusalOfNeeds(needs, payload.id, executable)) ??
      (await refusalOfEdits(edits, payload.id, executable))
    );
  };
  return within(WITHIN_MS, Promise.resolve().then(judge)).catch(
    (error: unknown) =>
      `cannot tell whether you hold the claim that this needs: ${messageOf(error)}`,
  );
}
