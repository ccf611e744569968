import { BusError } from "../../base/core/index.ts";
import { type Answer, type OperationName, parseOperationName } from "../../base/protocol/index.ts";
import type { Client } from "../client/index.ts";
import type { DashboardActor } from "./actor.ts";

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
  "task.board",
  "task.search",
  "task.show",
  "task.history",
];

/** All that it may change, if it has an actor. */
const CHANGES: OperationName[] = [
  "ack",
  "note",
  "question",
  "release",
  "task.add",
  "task.assign",
  "task.comment",
  "task.move",
  "task.resume",
];

export interface Callers {
  /** It has no thread, so looking marks no message as read. */
  client: Client;
  actor: DashboardActor | null;
}

/** Passes one call of the page on. */
export async function pass(
  { client, actor }: Callers,
  name: string,
  input: unknown,
  signal: AbortSignal,
): Promise<Answer> {
  const op = parseOperationName(name);
  if (READS.includes(op)) return (await client.exchange(op, input, signal)).answer;
  if (!CHANGES.includes(op)) throw new BusError("forbidden", `the dashboard may not call ${op}`);
  if (!actor) {
    throw new BusError("forbidden", "this dashboard is read-only. To act, start it with --as NAME");
  }
  if (input instanceof Object && "body_file" in input) {
    throw new BusError("forbidden", "the dashboard reads no files");
  }
  await actor.join();
  return (await actor.client.exchange(op, input, signal)).answer;
}
