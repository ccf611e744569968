import { BusError } from "../../../packages/base/core/index.ts";
import type { InputOf, planningOperations, view } from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import type { BoardCall, BoardNeeds } from "../calls.ts";
import { perform, verb } from "../perform.ts";
import { readPlan } from "../plan-file.ts";

/** A file is the caller's own, so it is read here, wherever the project is. */
async function addMany(
  { file, ...input }: InputOf<"task.add-many">,
  call: BoardCall,
): Promise<view.AddedTask[]> {
  if (file !== undefined && input.tasks) {
    throw new BusError("invalid", "give either tasks or a file, not both");
  }
  const tasks = file === undefined ? input.tasks : await readPlan(call.files(), file);
  return (await perform("task.add-many", { ...input, tasks }, call)).result;
}

export const planningHandlers: HandlersFor<typeof planningOperations, BoardNeeds> = {
  "task.add": verb("task.add"),
  "task.add-many": addMany,
  "task.edit": verb("task.edit"),
  "task.move": verb("task.move"),
  "task.assign": verb("task.assign"),
  "task.link": verb("task.link"),
  "task.unlink": verb("task.unlink"),
  "task.comment": verb("task.comment"),
  "task.retry": verb("task.retry"),
  "task.signal": verb("task.signal"),
};
