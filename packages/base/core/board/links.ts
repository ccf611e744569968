import { BusError, pastLimit } from "../index.ts";
import { parseChoice } from "./fields.ts";
import { changeable, refuse } from "./moves.ts";
import type { BoardStep } from "./step.ts";
import { BOARD_LIMITS, isClosed, type Task } from "./task.ts";

export const LINK_TYPES = ["blocks", "blocked_by", "relates_to", "duplicates"] as const;

/** The list that holds a link at each of its ends. */
export const LINK_ENDS = {
  blocked_by: ["blockedBy", "blocks"],
  relates_to: ["relatesTo", "relatesTo"],
  duplicates: ["duplicates", "duplicatedBy"],
} as const;
type End = (typeof LINK_ENDS)[keyof typeof LINK_ENDS][number];

/** Adds or removes a link. It counts as a change of the task that is blocked, or else of `number`. */
export function setLink(
  step: BoardStep,
  number: number,
  typed: { type: string; other: string },
  present: boolean,
): void {
  const named = step.numberOf(typed.other);
  const choice = parseChoice("the type", typed.type, LINK_TYPES);
  const [from, type, to] =
    choice === "blocks" ? ([named, "blocked_by", number] as const) : [number, choice, named];
  const [task, other] = [changeable(step, from), step.get(to)];
  const [near, far] = LINK_ENDS[type];
  if (from === to) refuse(step, task, "cannot be linked to itself");
  if ((task[near]?.includes(to) ?? false) === present) {
    if (present) return;
    throw new BusError("not_found", `there is no such link. See: ${step.command("show", from)}`);
  }
  const patch: Partial<Task> = { [near]: withLink(step, task, near, to, present) };
  if (type === "blocked_by") {
    const compensation = [task, other].find(({ compensates }) => compensates !== undefined);
    if (compensation) refuse(step, compensation, "is a compensation, whose turn its workflow sets");
    if (present) requireNoCycle(step, from, to);
    else if (task.condition?.blocker === to) patch.condition = undefined;
    if (!isClosed(other)) patch.openBlockers = (task.openBlockers ?? 0) + (present ? 1 : -1);
  }
  step.note(to, { [far]: withLink(step, other, far, from, present) });
  step.change(from, patch, present ? "linked" : "unlinked", { [type]: to });
}

/** Links a task to its blockers, with no check for a cycle. Returns the fields to set on that task. */
export function blockersFor(step: BoardStep, dependant: number, blockers: number[]): Partial<Task> {
  const blockedBy = [...new Set(blockers)];
  const open = blockedBy.filter((number) => {
    const blocks = [...new Set(step.get(number).blocks).add(dependant)];
    return !isClosed(step.note(number, { blocks }));
  });
  return { blockedBy, openBlockers: open.length };
}

/** A task waits for its blockers and for its children, and so must never wait for itself. */
export function requireNoCycle(step: BoardStep, waiter: number, awaited: number): void {
  // Each task reached, with the one that it waits for. The loop sees later entries.
  const reached = new Map([[waiter, awaited]]);
  for (const number of reached.keys()) {
    if (number === awaited) {
      const cycle = [awaited];
      do cycle.push(reached.get(cycle.at(-1) ?? awaited) ?? awaited);
      while (cycle.at(-1) !== awaited);
      throw cycleError(cycle.map((member) => step.key(member)));
    }
    if (reached.size > BOARD_LIMITS.cycleSearch) {
      throw pastLimit(`what waits for ${step.key(waiter)}`, BOARD_LIMITS.cycleSearch, "tasks");
    }
    const { blocks = [], parent } = step.get(number);
    for (const next of parent === undefined ? blocks : [parent, ...blocks]) {
      if (!reached.has(next)) reached.set(next, number);
    }
  }
}

export function cycleError(names: string[]): BusError {
  const shown = names.length > 12 ? [...names.slice(0, 6), "…", ...names.slice(-5)] : names;
  return new BusError(
    "deadlock",
    `that would make a cycle, in which each waits for the next: ${shown.join(", ")}`,
  );
}

export function requireRoom(step: BoardStep, task: Task, end: End): void {
  if ((task[end]?.length ?? 0) >= BOARD_LIMITS.links) {
    throw pastLimit(step.key(task.number), BOARD_LIMITS.links, "links of one type");
  }
}

function withLink(step: BoardStep, task: Task, end: End, to: number, present: boolean): number[] {
  if (!present) return task[end]?.filter((number) => number !== to) ?? [];
  requireRoom(step, task, end);
  return [...(task[end] ?? []), to];
}
