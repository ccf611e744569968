import { BusError } from "../index.ts";
import { parseChoice, parseOptionalReason } from "./fields.ts";
import type { BoardStep } from "./step.ts";
import {
  hasOpenChildren,
  isClosed,
  spellState,
  TASK_STATES,
  type Task,
  type TaskState,
} from "./task.ts";

const PARENTS_ONLY = "move, for a parent whose children are closed";

/** Where a task may go from each state, and by which verb. */
export const MOVES: Record<TaskState, Partial<Record<TaskState, string>>> = {
  backlog: { ready: "move", done: PARENTS_ONLY, cancelled: "move" },
  ready: {
    in_progress: "next, take",
    backlog: "move",
    blocked: "move",
    done: PARENTS_ONLY,
    cancelled: "move",
  },
  in_progress: {
    done: "done",
    in_review: "review",
    ready: "release, fail, or the end of the lease",
    blocked: "block",
    failed: "fail or expiry, on the last attempt",
    cancelled: "move",
  },
  in_review: { done: "move", ready: "move", cancelled: "move" },
  blocked: { ready: "move", backlog: "move", cancelled: "move" },
  done: { ready: "move" },
  cancelled: { ready: "move", backlog: "move" },
  failed: { ready: "retry", cancelled: "move" },
};

export function refuse(step: BoardStep, task: Task, why: string, next?: string): never {
  const remedy = next ?? `See: ${step.command("show", task.number)}`;
  throw new BusError("conflict", `${step.key(task.number)} ${why}. ${remedy}`);
}

/** A task that the actor may change: while it is leased, only its holder may. */
export function changeable(step: BoardStep, number: number): Task {
  const task = step.get(number);
  if (task.holder === undefined || task.holder === step.actor.address) return task;
  throw new BusError(
    "forbidden",
    `${step.key(number)} is leased to ${step.address(task.holder)}, and only its holder may change it. ` +
      `Try: ${step.command("comment", number)} --text '<what you want>'`,
  );
}

/** Puts a task in `state`, which ends its lease. It checks nothing. */
export function enter(
  step: BoardStep,
  number: number,
  state: TaskState,
  patch: Partial<Task>,
  event: string = state,
): Task {
  const ended = { state, holder: undefined, reason: undefined, ...patch };
  return step.change(number, ended, event, patch.reason ? { reason: patch.reason } : undefined);
}

/** Refuses to close a task ahead of its children, or to finish it ahead of its blockers. */
export function requireClosable(step: BoardStep, task: Task, state: TaskState): void {
  if (hasOpenChildren(task)) refuse(step, task, "has open children, and closes after them");
  if (state !== "cancelled" && task.openBlockers) refuse(step, task, "has blockers that are open");
}

export function move(
  step: BoardStep,
  number: number,
  typed: { state: string; reason?: string; force?: boolean },
): Task {
  const to = parseChoice("the state", typed.state, TASK_STATES);
  const reason = parseOptionalReason(typed.reason);
  if (typed.force && reason === undefined) {
    throw new BusError("invalid", "--force needs a --reason, which the holder is told");
  }
  const task = typed.force ? step.get(number) : changeable(step, number);
  const how = MOVES[task.state][to];
  const take = `Lease it with: ${step.command("take", number)}`;
  if (to === "in_progress") refuse(step, task, "is in progress only under a lease", take);
  if (how === undefined) {
    const why = `is ${spellState(task.state)}, and cannot become ${spellState(to)}`;
    refuse(step, task, why, `See: ${step.actor.program} task workflow`);
  }
  if (how === PARENTS_ONLY && task.kind !== "epic" && !task.progress) {
    refuse(step, task, "is finished by the holder of its lease", take);
  }
  const hadEnded = task.state === "failed" || isClosed(task);
  if (isClosed({ state: to })) requireClosable(step, task, to);
  else if (hadEnded || task.state === "backlog") requireOpenable(step, task);

  const afresh = { failures: undefined, worker: undefined, result: undefined, evidence: undefined };
  // Nobody has watched over the assignee of a closed task, which may be long gone.
  const assignee = isClosed(task) ? undefined : task.assignee;
  return enter(step, number, to, { reason, assignee, ...(hadEnded && to === "ready" && afresh) });
}

export function retry(step: BoardStep, number: number): void {
  const task = step.get(number);
  if (task.state !== "failed") refuse(step, task, `is ${spellState(task.state)}, not failed`);
  move(step, number, { state: "ready" });
}

function requireOpenable(step: BoardStep, task: Task): void {
  if (task.parent !== undefined && isClosed(step.get(task.parent))) {
    const next = `Try: ${step.command("move", task.parent)} ready`;
    refuse(step, task, "has a closed parent, which reopens first", next);
  }
  if (task.compensates !== undefined && !task.rollingBack) {
    refuse(step, task, "is a compensation, and runs only if a step of its workflow fails");
  }
  if (task.compensates === undefined && membersOf(step, task).some((other) => other.rollingBack)) {
    refuse(step, task, "is a step of a workflow that was rolled back", "Add the workflow again");
  }
}

/** The steps and compensations of a task's workflow, if that has compensations. */
export function membersOf(step: BoardStep, { workflow }: Task): Task[] {
  if (!workflow) return [];
  const { first, last } = workflow;
  return Array.from({ length: last - first + 1 }, (_, index) => step.get(first + index));
}
