import { LINK_ENDS } from "./links.ts";
import { membersOf } from "./moves.ts";
import type { Sprint } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { isClosed, type Task } from "./task.ts";

const LINK_DIRECTIONS = Object.values(LINK_ENDS).flatMap(
  ([near, far]) =>
    [
      [near, far],
      [far, near],
    ] as const,
);

/**
 * Whether a task has been closed since `before`, and so has each that may still read it: those that
 * it blocks, its parent, and the rest of its workflow. The tasks of a running sprint stay.
 */
export function isPrunable(step: BoardStep, task: Task, before: number): boolean {
  const isOld = (one: Task): boolean => isClosed(one) && one.updatedAt < before;
  const { blocks = [], parent = [] } = task;
  return (
    isOld(task) &&
    sprintOf(step, task)?.completedAt !== null &&
    [blocks, parent].flat().every((number) => isOld(step.get(number))) &&
    membersOf(step, task).every(isOld)
  );
}

/** Leaves no other task naming this one. Its parent and its sprint go on counting it. */
export function detach(step: BoardStep, task: Task): void {
  for (const [near, far] of LINK_DIRECTIONS) {
    for (const number of task[near] ?? []) {
      const { [far]: links = [], condition } = step.get(number);
      step.note(number, {
        [far]: links.filter((linked) => linked !== task.number),
        condition: condition?.blocker === task.number ? undefined : condition,
      });
    }
  }
  for (const { number } of membersOf(step, task)) step.note(number, { workflow: undefined });
  const sprint = sprintOf(step, task);
  if (!sprint) return;
  const prunedTasks = sprint.prunedTasks + 1;
  const prunedDone = sprint.prunedDone + Number(task.state === "done");
  step.records.push({ table: "sprint", value: { ...sprint, prunedTasks, prunedDone } });
}

function sprintOf({ project }: BoardStep, { sprint }: Task): Sprint | undefined {
  return sprint === undefined ? undefined : project.sprints.get(sprint);
}
