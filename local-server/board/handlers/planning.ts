import {
  add,
  addGraph,
  assign,
  comment,
  edit,
  LINK_TYPES,
  link,
  move,
  parseChoice,
  parseOptionalReason,
  parseSibling,
  retry,
  signal,
  TASK_STATES,
} from "../../../packages/base/core/board/index.ts";
import { BusError, isRemote } from "../../../packages/base/core/index.ts";
import type {
  AddedTask,
  InputOf,
  planningOperations,
  TaskReceipt,
} from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import { type BoardCall, type BoardNeeds, changeTask, onProject, RemoteCall } from "../calls.ts";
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

function addOne(input: InputOf<"task.add">, call: BoardCall): AddedTask {
  const { step, result: added } = onProject(call, input.project, (step) => add(step, input));
  if (added.duplicate) call.notes.push("a task with this unique key exists, so nothing was added");
  else noteIfUnknown(call, added.task.assignee);
  return addedOf(step, added);
}

function addMany({ project, tasks }: InputOf<"task.add-many">, call: BoardCall): AddedTask[] {
  const { step, result } = onProject(call, project, (step) => {
    if (tasks?.length) return addGraph(step, tasks);
    throw new BusError("invalid", "there are no tasks: name a file of them with --file");
  });
  return result.map((added) => addedOf(step, added));
}

function moveTask(input: InputOf<"task.move">, call: BoardCall): TaskReceipt {
  return changeTask(call, input, (step, number) => {
    const state = parseChoice("the state", input.state, TASK_STATES);
    move(step, number, state, parseOptionalReason(input.reason));
  });
}

function assignTask(input: InputOf<"task.assign">, call: BoardCall): TaskReceipt {
  if ((input.to === undefined) !== !!input.nobody) {
    throw new BusError("invalid", "give either --to THREAD or --nobody");
  }
  return changeTask(call, input, (step, number) =>
    noteIfUnknown(call, assign(step, number, input.to).assignee),
  );
}

function linking(present: boolean): (input: InputOf<"task.link">, call: BoardCall) => TaskReceipt {
  return (input: InputOf<"task.link">, call: BoardCall): TaskReceipt =>
    changeTask(call, input, (step, number) => {
      const other = parseSibling(step.actor, step.project.key, input.other);
      link(step, number, parseChoice("the type", input.type, LINK_TYPES), other, present);
    });
}

export const planningHandlers: HandlersFor<typeof planningOperations, BoardNeeds> = {
  "task.add": addOne,
  "task.add-many": addMany,
  "task.edit": (input: InputOf<"task.edit">, call: BoardCall): TaskReceipt =>
    changeTask(call, input, (step, number) => edit(step, number, input)),
  "task.move": moveTask,
  "task.assign": assignTask,
  "task.link": linking(true),
  "task.unlink": linking(false),
  "task.comment": (input: InputOf<"task.comment">, call: BoardCall): TaskReceipt =>
    changeTask(call, input, (step, number) => comment(step, number, input.text)),
  "task.retry": (input: InputOf<"task.retry">, call: BoardCall): TaskReceipt =>
    changeTask(call, input, retry),
  "task.signal": (input: InputOf<"task.signal">, call: BoardCall): TaskReceipt =>
    changeTask(call, input, (step, number) => signal(step, number, input.name, input.payload)),
};
