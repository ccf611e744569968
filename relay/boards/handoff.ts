import { type Actor, parseWorker } from "../../packages/base/core/board/index.ts";
import { BusError, serverOf } from "../../packages/base/core/index.ts";
import type { RequestOf } from "../../packages/base/protocol/index.ts";
import { accept, requireRoomForMail, type Transaction } from "../state/index.ts";

/**
 * Refuses a `task pass` whose handoff could not be sent or answered. Returns what sends it, in the same
 * commit as the move. It comes this way also between two threads of one server, so no lost reply parts them.
 */
export function prepareHandoff(
  txn: Transaction,
  actor: Actor,
  { project, input, handoff }: RequestOf<"board">,
): () => void {
  const { address: from, program } = actor;
  if (from === null || !handoff || typeof input.to !== "string") {
    throw new BusError("invalid", "a task is passed by a thread, with a handoff");
  }
  const to = parseWorker(actor, project, input.to);
  if (serverOf(to) !== serverOf(from) && !txn.state.peers.has(from)) {
    throw new BusError(
      "not_joined",
      `nothing was changed, because ${to} could not answer your handoff. First: ${program} join --description '<what you do>'`,
    );
  }
  requireRoomForMail(txn, from, [to]);
  return (): void => void accept(txn, from, { ...handoff, to: [to] });
}
