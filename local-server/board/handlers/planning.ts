import {
  addGraph,
  move,
  planning,
  retry,
  setLink,
} from "../../../packages/base/core/board/index.ts";
import { isRemote } from "../../../packages/base/core/index.ts";
import type { InputOf, planningOperations, view } from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import { type BoardCall, type BoardNeeds, changing, onProject, RemoteCall } from "../calls.ts";
import { addedOf } from "../views.ts";

/** Work may be planned for a thread before its first call, so an unknown name is not refused. */
function noteIfUnknown(call: BoardCall, assignee: string | undefined): void {
  const { threads, peers } = call.services;
  if (assignee === undefined || call instanceof RemoteCall) return;
  if (isRemote(assignee) ? peers.get(assignee) : threads.isActive(assignee)) return;
  call.notes.push(
    `${assignee} is not a thread that this server knows, and nobody else can take it`,
  );
}

function addOne(input: InputOf<"task.add">, call: BoardCall): view.AddedTask {
  const { step, result: added } = onProject(call, input.project, (step) =>
    planning.add(step, input),
  );
  if (added.duplicate) call.notes.push("a task with this unique key exists, so nothing was added");
  else noteIfUnknown(call, added.task.assignee);
  return addedOf(step, added);
}

function addMany({ project, tasks }: InputOf<"task.add-many">, call: BoardCall): view.AddedTask[] {
  const { step, result } = onProject(call, project, (step) => addGraph(step, tasks));
  return result.map((added) => addedOf(step, added));
}

export const planningHandlers: HandlersFor<typeof planningOperations, BoardNeeds> = {
  "task.add": addOne,
  "task.add-many": addMany,
  "task.edit": changing(planning.edit),
  "task.move": changing(move),
  "task.assign": changing((step, number, input, call) =>
    noteIfUnknown(call, planning.assign(step, number, input).assignee),
  ),
  "task.link": changing((step, number, input) => setLink(step, number, input, true)),
  "task.unlink": changing((step, number, input) => setLink(step, number, input, false)),
  "task.comment": changing(planning.comment),
  "task.retry": changing(retry),
  "task.signal": changing(planning.signal),
};
