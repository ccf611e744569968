import type { LeasedTask } from "../../base/protocol/index.ts";
import type { BaseClient } from "./base-client.ts";
import { Batches } from "./batches.ts";

interface HandIn {
  key: string;
  token: number;
  result: unknown;
}

/** Which tasks a worker asks for, and for how long. */
export interface WantedTasks {
  project: string;
  ttl: string;
  labels: string[] | undefined;
}

/** Each is answered with the next task, or null if there is none. */
export type HandIns = Batches<HandIn, LeasedTask | null>;

/**
 * Hands in the results of several tasks in one call, which also brings the next tasks. If it fails,
 * perhaps for another task's sake, there is no answer, and each must be handed in by itself.
 */
export function handInsOf(client: BaseClient, wanted: WantedTasks): HandIns {
  return new Batches((tasks) =>
    client.call("task.done-many", { ...wanted, tasks, next: true }).then(
      ({ claimed }) => tasks.map((_task, at) => claimed[at] ?? null),
      () => [],
    ),
  );
}
