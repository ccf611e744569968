import { BusError, messageOf } from "../../base/core/index.ts";
import type { ArgumentsOf, Edits, GuardedAction, Inherited } from "../../base/protocol/index.ts";
import { busHome, type HeldKind, HolderFiles } from "../../base/system/index.ts";
import { ask, inheritedBy, isRemote, within } from "./server-line.ts";

// Asks the server whether the caller may do what the hooks have seen it about to do.

const EDITS_WITHIN_MS = 10_000;
const ACTIONS_WITHIN_MS = 30_000;
const PATHS_PER_CALL = 200;

async function judge(input: ArgumentsOf<"hook.guard">, executable: string): Promise<string | null> {
  const answer = await ask("hook.guard", input, executable);
  if (!answer) throw new BusError("internal", "the local server is not running");
  return answer.result.refusal;
}

export function pathsMayBeHeld(): boolean {
  return new HolderFiles(busHome(), "path").any();
}

/** Whether the home's files show, without the server, that no other thread holds any of `kind`. */
function noneIsAnothers(
  kind: HeldKind,
  { thread, holds = [], conversations = [] }: Inherited,
): boolean {
  return new HolderFiles(busHome(), kind).every(
    (holder) =>
      holder.until < Date.now() ||
      (holder.conversation
        ? conversations.includes(holder.conversation)
        : [thread, ...holds].includes(holder.thread)),
  );
}

/** Why the caller may not act on these resources, or null. Throws when that cannot be told. */
export async function refusalOfActions(
  actions: GuardedAction[],
  conversation: string,
  executable: string,
): Promise<string | null> {
  if (actions.length === 0) return null;
  const inherited = inheritedBy(conversation);
  try {
    return await within(ACTIONS_WITHIN_MS, judge({ inherited, actions, paths: [] }, executable));
  } catch (error) {
    const onlyPushes = actions.every(({ verb }) => verb === "push");
    if (onlyPushes && !isRemote() && noneIsAnothers("branch", inherited)) return null;
    throw error;
  }
}

/** Why these files may not be changed, or null. */
export async function refusalOfEdits(
  edits: Edits[],
  conversation: string | undefined,
  executable: string,
): Promise<string | null> {
  const inherited = inheritedBy(conversation);
  try {
    for (const { paths, ...how } of edits) {
      for (let from = 0; from < paths.length; from += PATHS_PER_CALL) {
        const some = paths.slice(from, from + PATHS_PER_CALL);
        const judged = judge({ inherited, actions: [], paths: some, ...how }, executable);
        const refusal = await within(EDITS_WITHIN_MS, judged);
        if (refusal !== null) return refusal;
      }
    }
    return null;
  } catch (error) {
    if (noneIsAnothers("path", inherited)) return null;
    return `another thread may hold the files that this changes, and that cannot be checked: ${messageOf(error)}. See: bus doctor`;
  }
}
