import type { SharedBoard } from "../state/index.ts";
import { neighboursOf } from "./gaps.ts";

/**
 * The closed tasks that may leave memory. The bus's own steps cannot ask a server for a task, so all
 * that they may read stays: the neighbours of open tasks, paused tasks, and running sprints.
 */
export function evictable({ memory, project, tail }: SharedBoard): number[] {
  // A copy must be able to have a task's last change without having reached the head.
  const inTail = new Set<number>();
  for (const { entry } of tail) {
    for (const { number } of [...entry.tasks, ...entry.patches]) inTail.add(number);
  }
  return [...memory.closed].filter((number) => {
    const task = memory.tasks.get(number);
    if (!task || inTail.has(number) || task.startAt !== undefined) return false;
    const sprint = task.sprint === undefined ? undefined : project.sprints.get(task.sprint);
    if (sprint?.completedAt === null) return false;
    return !neighboursOf(task).some((neighbour) => memory.isOpen(neighbour));
  });
}
