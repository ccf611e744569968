import { catalogue, isOperationName, type OperationName } from "./catalogue.ts";

/** Beside the reads, the operations that do no harm when they run again after a lost answer. */
const HARMLESS = new Set<OperationName>([
  // What these give out comes again anyway, unless it is confirmed.
  "recv",
  "stream.consume",
  // A fresh answer is worth more than the first.
  "heartbeat",
  "config.get",
  "key.list",
  // It goes on where it stopped.
  "server.prune",
  // The first key is stored as a hash, so it cannot be shown again, and nobody can use it.
  "key.create",
]);

/** Whether an operation may be sent again without an idempotency key. */
export function isSafeToRepeat(op: string): boolean {
  return isOperationName(op) && (catalogue[op].access === "read" || HARMLESS.has(op));
}
