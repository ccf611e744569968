import { parseSibling } from "../../../packages/base/core/board/actor.ts";
import {
  parseChoice,
  parseOptionalReason,
  parseProse,
} from "../../../packages/base/core/board/fields.ts";
import { addGraph } from "../../../packages/base/core/board/graph.ts";
import { LINK_TYPES, link } from "../../../packages/base/core/board/links.ts";
import { move, refuse } from "../../../packages/base/core/board/moves.ts";
import { type Added, add, assign, edit } from "../../../packages/base/core/board/planning.ts";
import { BOARD_LIMITS, spellState, TASK_STATES } from "../../../packages/base/core/board/task.ts";
import { signal } from "../../../packages/base/core/board/work.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import { pastLimit } from "../../../packages/base/core/limits.ts";
import { isRemote } from "../../../packages/base/core/names.ts";
import type { AddedTask, TaskReceipt } from "../../../packages/base/protocol/board-views.ts";
import type { InputOf, ResultOf } from "../../../packages/base/protocol/catalogue.ts";
import type { planningOperations } from "../../../packages/base/protocol/operations/task-planning.ts";
import type { Call, HandlersFor } from "../../base/call.ts";
import { atProject, atTask, changeTask, Visit } from "../calls.ts";
import { storeComment } from "../comments.ts";
import { idOf } from "../ids.ts";
import { receiptOf, type Viewpoint } from "../views.ts";

function addedView(at: Viewpoint, { task, duplicate }: Added): AddedTask {
  // A step whose condition is false already has been skipped since.
  const stored = task.condition && at.board.rows.get(idOf(at.project, task.number));
  const { key, state, revision } = receiptOf(at, stored ?? task);
  return { key, state, revision, duplicate };
}

/** A thread may be planned for before its first call, so a strange name is not refused. */
function noteStranger(call: Call, assignee: string | undefined): void {
  const { threads, shared } = call.services;
  if (assignee === undefined || call instanceof Visit) return;
  if (isRemote(assignee) ? shared.mirror.peers.has(assignee) : threads.isActive(assignee)) return;
  call.notes.push(
    `${assignee} is not a thread that this server knows, and nobody else can take it`,
  );
}

function addOne(input: InputOf<"task.add">, call: Call): AddedTask {
  const at = atProject(call, input.project);
  const added = at.board.decide(at.project, at.actor, (step) => add(step, input));
  if (added.duplicate) call.notes.push("a task with this unique key exists, so nothing was added");
  else noteStranger(call, added.task.assignee);
  return addedView(at, added);
}

function addMany({ project, tasks }: InputOf<"task.add-many">, call: Call): AddedTask[] {
  const at = atProject(call, project);
  if (!tasks?.length) {
    throw new BusError("invalid", "there are no tasks: name a file of them with --file");
  }
  const added = at.board.decide(at.project, at.actor, (step) => addGraph(step, tasks));
  return added.map((one) => addedView(at, one));
}

function assignTask(input: InputOf<"task.assign">, call: Call): TaskReceipt {
  if ((input.to === undefined) !== !!input.nobody) {
    throw new BusError("invalid", "give either --to THREAD or --nobody");
  }
  return changeTask(call, input, (step, number) =>
    noteStranger(call, assign(step, number, input.to).assignee),
  );
}

function linking(present: boolean): (input: InputOf<"task.link">, call: Call) => TaskReceipt {
  return (input: InputOf<"task.link">, call: Call): TaskReceipt =>
    changeTask(call, input, (step, number) => {
      const other = parseSibling(step.actor, step.tasks.key, input.other);
      link(step, number, parseChoice("the type", input.type, LINK_TYPES), other, present);
    });
}

function comment(input: InputOf<"task.comment">, call: Call): TaskReceipt {
  const { store, clock } = call.services;
  const text = parseProse("--text", input.text);
  const at = atTask(call, input.key);
  const task = at.board.decide(at.project, at.actor, (step) => {
    const { comments = 0 } = step.get(at.number);
    if (comments >= BOARD_LIMITS.comments) {
      throw pastLimit(step.key(at.number), BOARD_LIMITS.comments, "comments");
    }
    return step.note(at.number, { comments: comments + 1 }, "commented");
  });
  const written = { author: at.actor.address, created_at: clock.wall(), text };
  storeComment(store, idOf(at.project, at.number), task, written);
  return receiptOf(at, task);
}

export const planningHandlers: HandlersFor<typeof planningOperations> = {
  "task.add": addOne,
  "task.add-many": addMany,
  "task.edit": (input: InputOf<"task.edit">, call: Call): ResultOf<"task.edit"> =>
    changeTask(call, input, (step, number) => edit(step, number, input)),
  "task.move": (input: InputOf<"task.move">, call: Call): ResultOf<"task.move"> =>
    changeTask(call, input, (step, number) =>
      move(
        step,
        number,
        parseChoice("the state", input.state, TASK_STATES),
        parseOptionalReason(input.reason),
      ),
    ),
  "task.assign": assignTask,
  "task.link": linking(true),
  "task.unlink": linking(false),
  "task.comment": comment,
  "task.retry": (input: InputOf<"task.retry">, call: Call): ResultOf<"task.retry"> =>
    changeTask(call, input, (step, number) => {
      const task = step.get(number);
      if (task.state !== "failed") refuse(step, task, `is ${spellState(task.state)}, not failed`);
      move(step, number, "ready");
    }),
  "task.signal": (input: InputOf<"task.signal">, call: Call): ResultOf<"task.signal"> =>
    changeTask(call, input, (step, number) => signal(step, number, input.name, input.payload)),
};
