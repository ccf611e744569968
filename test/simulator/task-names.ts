import type { Message } from "../../local-server/messages/rows.ts";

/** Of `AG-2`, `AG-2@a` or `task:AG-2@a`. A task keeps its number wherever its project moves. */
export const numberOf = (key: unknown) => Number(/-(\d+)/.exec(String(key))?.[1]);

/** Whether a resource is a lease, or the wait for one. */
export const isOfBoard = (resource: unknown) => String(resource).startsWith("task:");

/** The lease that a notice brings, if it does. */
export function grantIn({ sender, fields }: Message) {
  const { resource, reason } = JSON.parse(fields);
  const token = sender === "bus" && isOfBoard(resource) && /^GRANTED.*\(token (\d+)\)/.exec(reason);
  return token ? { key: String(resource), token: Number(token[1]) } : undefined;
}
