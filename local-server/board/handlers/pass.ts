import { leaseKey, parseTaskName, parseWorker } from "../../../packages/base/core/board/index.ts";
import { composeMessage } from "../../../packages/base/core/messages/index.ts";
import type { InputOf, SealedDraft, view } from "../../../packages/base/protocol/index.ts";
import type { Composed } from "../../messages/index.ts";
import { actorOf, type BoardCall } from "../calls.ts";
import { perform } from "../perform.ts";

/** The handoff is an ordinary message from the caller, and is stored in the same commit as the move. */
export async function pass(
  input: InputOf<"task.pass">,
  call: BoardCall,
): Promise<view.TaskReceipt> {
  const { mailbox, sealer, clock } = call.services;
  const { done, next } = input;
  const [sender, name] = [call.thread(), parseTaskName(input.key)];
  const content = composeMessage("handoff", { ref: `task:${name.project}`, done, next }, null);
  const recipientIn = (project: string): string => parseWorker(actorOf(call), project, input.to);
  const handoffIn = (project: string): Composed => {
    const ref = leaseKey(project, name.number);
    return { ...content, sender, ref, refKey: ref };
  };
  const seal = (project: string): SealedDraft =>
    sealer.seal(clock.randomId(), sender, [recipientIn(project)], handoffIn(project));

  // The relay reads a verb's input, and must not read a message.
  const move = { ...input, done: "", next: "" };
  const { result, project, ranHere } = await perform("task.pass", move, call, seal);
  if (ranHere) mailbox.add({ ...handoffIn(project), recipient: recipientIn(project) });
  return result;
}
