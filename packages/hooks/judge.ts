import { BusError, messageOf } from "../core/errors.ts";
import type { ArgumentsOf } from "../protocol/catalogue.ts";
import type { Edits, Need } from "../protocol/operations/agents.ts";
import { PathHolders } from "../system/path-holders.ts";
import { busHome } from "../system/paths.ts";
import { ask, inheritedBy, isRemote, remoteLine, within } from "./server-line.ts";

// Asks the server whether the caller may do what the hooks have seen it about to do.

const EDITS_WITHIN_MS = 10_000;
const PATHS_PER_CALL = 200;

async function judge(input: ArgumentsOf<"hook.guard">, executable: string): Promise<string | null> {
  // A path is a file of this machine, and only this machine's server has claims on it.
  const answer = await (isRemote() && input.paths.length === 0
    ? remoteLine(executable).askRemotely("hook.guard", input)
    : ask("hook.guard", input, executable));
  if (typeof answer === "string") throw new BusError("internal", "the local server is not running");
  return answer.result.refusal;
}

export function pathsMayBeHeld(): boolean {
  return new PathHolders(busHome()).any();
}

/** Why the caller may not act on these resources, or null. Throws when that cannot be told. */
export async function refusalOfNeeds(
  needs: Need[],
  conversation: string,
  executable: string,
): Promise<string | null> {
  if (needs.length === 0) return null;
  return judge({ inherited: inheritedBy(conversation), needs, paths: [] }, executable);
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
        const judged = judge({ inherited, needs: [], paths: some, ...how }, executable);
        const refusal = await within(EDITS_WITHIN_MS, judged);
        if (refusal !== null) return refusal;
      }
    }
    return null;
  } catch (error) {
    const { thread, holds = [], conversations = [] } = inherited;
    const noneIsAnothers = new PathHolders(busHome()).every(
      (holder) =>
        holder.until < Date.now() ||
        (holder.conversation
          ? conversations.includes(holder.conversation)
          : [thread, ...holds].includes(holder.thread)),
    );
    if (noneIsAnothers) return null;
    return `another thread may hold the files that this changes, and that cannot be checked: ${messageOf(error)}. See: bus doctor`;
  }
}
