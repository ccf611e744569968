import { BusError } from "../../base/core/index.ts";
import { type Answer, type OperationName, parseOperationName } from "../../base/protocol/index.ts";
import type { Client } from "../client/index.ts";

/** All that the page may read. */
const READS: OperationName[] = [
  "snapshot",
  "holdings",
  "servers",
  "history",
  "attention",
  "events",
  "log",
  "unanswered",
  "peers",
  "thread.list",
  "deadletter.list",
  "task.project.list",
  "task.list",
  "task.show",
];

/** Passes one call of the page on. `client` has no thread, so looking marks no message as read. */
export async function pass(
  client: Client,
  name: string,
  input: unknown,
  signal: AbortSignal,
): Promise<Answer> {
  const op = parseOperationName(name);
  if (!READS.includes(op)) throw new BusError("forbidden", `the dashboard may not call ${op}`);
  const { answer } = await client.exchange(op, input, signal);
  return answer;
}
