import { commentsOf, timeOf } from "../../packages/base/board/index.ts";
import {
  type Actor,
  addressAs,
  BOARD_LIMITS,
  parseTaskName,
  projectAs,
  type Sprint,
  waitKey,
} from "../../packages/base/core/board/index.ts";
import type { ClaimTable } from "../../packages/base/core/claims/index.ts";
import { timestamp } from "../../packages/base/core/index.ts";
import type { view } from "../../packages/base/protocol/index.ts";
import type { StoredProject } from "./projects.ts";

// The parts of answers that are read from a project's rows.

/** `tables` are those that have its waiters. */
export function projectView(
  project: StoredProject,
  actor: Actor,
  tables: ClaimTable[],
): view.ProjectView {
  const { name, paused, shared, cap, groupCaps } = project.record;
  const group_caps = Object.fromEntries(groupCaps.map(({ group, most }) => [group, most]));
  const [key, counts] = [projectAs(actor, project.key), { ...project.source.counts }];
  const waiting = tables
    .flatMap((table) => [...table.waitersByKey.get(waitKey(project.key))])
    .sort((a, b) => a.ticket - b.ticket)
    .map(({ owner }) => addressAs(actor, owner));
  const hindered = project.source.hindered().size;
  return { key, name, paused, shared, cap, group_caps, counts, hindered, waiting };
}

export function sprintView({ source }: StoredProject, sprint: Sprint): view.SprintView {
  const { name, goal } = sprint;
  return {
    name,
    goal,
    created: timestamp(sprint.createdAt),
    completed: timeOf(sprint.completedAt),
    tasks: source.inSprint(name).length + sprint.prunedTasks,
    done: source.doneInSprint(name) + sprint.prunedDone,
    carried_over: sprint.carriedOver,
  };
}

/** Gives a lease the latest comments on its task. */
export function addComments(project: StoredProject, actor: Actor, lease: view.LeasedTask): void {
  const task = project.task(parseTaskName(lease.key).number);
  if (!task) return;
  lease.comments = commentsOf(actor, project.source.commentsOn(task, BOARD_LIMITS.leaseComments));
}
