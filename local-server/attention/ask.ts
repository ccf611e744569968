import type { Finding } from "../../packages/base/core/attention/index.ts";
import { attempt, isRemote } from "../../packages/base/core/index.ts";
import { parseMessageNumber } from "../../packages/base/core/messages/index.ts";
import type { Mailbox, Message } from "../messages/index.ts";

/** The ask that an item is about, if it was made on this server or put to a thread here. */
export function askOf(
  { kind, subject, server, threads }: Pick<Finding, "kind" | "subject" | "server" | "threads">,
  mailbox: Mailbox,
): Message | undefined {
  const [from, to = ""] = threads;
  if (kind !== "ask_unanswered" || (server !== null && isRemote(to))) return undefined;
  const number = attempt(() => parseMessageNumber(subject ?? ""));
  const all = number === undefined ? [] : mailbox.withNumber(number);
  const copies = all.filter(({ sender }) => sender === from);
  return copies.find(({ answered_at }) => answered_at === null) ?? copies[0];
}
