import { attempt, BusError } from "../../base/core/index.ts";
import { type ArgumentsOf, type ResultOf, resultOf } from "../../base/protocol/index.ts";
import type { BaseClient } from "./base-client.ts";
import { Batches } from "./batches.ts";

type NewTask = Omit<ArgumentsOf<"task.add">, "project">;
type Added = ResultOf<"task.add">;

/** So that a whole batch fits in a request. */
const TASK_CHARS = 16 * 1024;
/** With one of these, a task would mean something else in `task.add-many`, or be refused otherwise. */
const GOES_ALONE = [
  "idempotency_key",
  "name",
  "compensates",
  "parent",
  "blocked_by",
  "when",
  "assignee",
];

/** Sends the `task.add`s that follow each other on one connection as one `task.add-many`. */
export class NewTasks {
  private open:
    | { client: BaseClient; project: string; batches: Batches<NewTask, Added> }
    | undefined;

  /** Undefined if this input needs a call of its own. */
  add(client: BaseClient, input: unknown): Promise<Added> | undefined {
    // The caller may change its input once the call has returned.
    const text = attempt(() => JSON.stringify(input));
    if (!text?.startsWith("{") || text.length > TASK_CHARS) return undefined;
    const { project, ...task }: ArgumentsOf<"task.add"> = JSON.parse(text);
    if (GOES_ALONE.some((field) => field in task)) return undefined;

    if (this.open?.client !== client || this.open.project !== project) {
      this.send();
      const batches = new Batches((tasks: NewTask[]) => addAll(client, project, tasks));
      this.open = { client, project, batches };
    }
    return this.open.batches.add(task).then((added) => added ?? addOne(client, project, task));
  }

  /** Comes before any other call, which must not overtake these. */
  send(): void {
    this.open?.batches.send();
  }
}

async function addOne(client: BaseClient, project: string, task: NewTask): Promise<Added> {
  return resultOf(await client.request("task.add", { project, ...task }));
}

/** Empty if all were refused, perhaps for the sake of one. Each then gets its own answer. */
async function addAll(client: BaseClient, project: string, tasks: NewTask[]): Promise<Added[]> {
  const [first, second] = tasks;
  if (first && !second) return [await addOne(client, project, first)];
  try {
    return await client.call("task.add-many", { project, tasks });
  } catch (error) {
    if (error instanceof BusError && ["invalid", "limit"].includes(error.code)) return [];
    throw error;
  }
}
