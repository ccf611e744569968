import { messageOf } from "../../base/core/index.ts";
import {
  type Effects,
  editedFiles,
  mayChangeFiles,
  mayNeedClaim,
  mergedByTool,
  type Payload,
} from "../guard/index.ts";
import { pathsMayBeHeld, refusalOfActions, refusalOfEdits } from "./judge.ts";
import { loadBeside, within } from "./server-line.ts";

/** Well inside the time that the programs give a hook. */
const WITHIN_MS = 40_000;

async function effectsOf(payload: Payload, executable: string): Promise<Effects> {
  const { tool, input, cwd = "." } = payload;
  const resource = mergedByTool(tool, input);
  if (resource !== undefined) {
    const alone = { claimed: [], released: [], forced: false };
    return { actions: [{ verb: "merge", resource, ...alone }], edits: [] };
  }
  const paths = editedFiles(payload);
  if (paths) {
    return {
      actions: [],
      edits: pathsMayBeHeld() ? [{ paths, change: "write", claimed: [] }] : [],
    };
  }
  const command = input("command") ?? "";
  const watchesFiles = mayChangeFiles(command) && pathsMayBeHeld();
  if (!watchesFiles && !mayNeedClaim(command)) return { actions: [], edits: [] };
  const { readLine } = loadBeside<typeof import("../guard/walk.ts")>(executable, "guard");
  return readLine(command, cwd, watchesFiles);
}

/** Why a tool call must not run, or null. In doubt it is refused. */
export function refusalOfTool(payload: Payload, executable: string): Promise<string | null> {
  const judge = async (): Promise<string | null> => {
    const { actions, edits } = await effectsOf(payload, executable);
    return (
      (await refusalOfActions(actions, payload.id, executable)) ??
      (await refusalOfEdits(edits, payload.id, executable))
    );
  };
  return within(WITHIN_MS, judge()).catch(
    (error: unknown) =>
      `cannot tell whether you hold the claim that this needs: ${messageOf(error)}`,
  );
}
