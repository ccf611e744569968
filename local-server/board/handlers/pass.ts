import { leaseKey, parseTaskName } from "../../../packages/base/core/board/index.ts";
import { parseAddress } from "../../../packages/base/core/index.ts";
import { composeMessage } from "../../../packages/base/core/messages/index.ts";
import type { InputOf, view } from "../../../packages/base/protocol/index.ts";
import type { BoardCall } from "../calls.ts";
import { perform } from "../perform.ts";

/** The handoff is an ordinary message from the caller, and is stored in the same commit as the move. */
export async function pass(
  input: InputOf<"task.pass">,
  call: BoardCall,
): Promise<view.TaskReceipt> {
  const { mailbox, link } = call.services;
  const { key, done, next } = input;
  const [sender, { number }] = [call.thread(), parseTaskName(key)];
  const content = composeMessage("handoff", { ref: "task:key", done, next }, null);
  const { result, project } = await perform("task.pass", input, call);
  const about = { ref: `task:${result.key}`, refKey: leaseKey(project, number) };
  const recipient = parseAddress(input.to, link.server).thread;
  mailbox.add({ ...content, ...about, sender, recipient });
  return result;
}
