import { detach, isPrunable } from "../../packages/base/core/board/pruning.ts";
import type { Task } from "../../packages/base/core/board/task.ts";
import { THE_BUS } from "../board/board.ts";
import type { Sprint } from "../board/handlers/sprints.ts";
import { idOf, projectIdOf } from "../board/ids.ts";
import type { Project } from "../board/projects.ts";
import { type Job, ROWS_PER_STEP, type Steps } from "./job.ts";

const CLOSED = ["task_outcomes WHERE true", "task_places WHERE place = 'cancelled'"];

/** Children go before their parents, and a parent stays for as long as one of its children does. */
export function* pruneTasks(job: Job): Steps {
  const { rows } = job.services.work.board;
  const parents: number[] = [];
  const epics: number[] = [];
  const spared = new Set<number>();
  for (const source of CLOSED) {
    const sql = `SELECT id FROM ${source} AND id > ? ORDER BY id LIMIT ?`;
    for (let read = rows.find(sql, 0, ROWS_PER_STEP); read.length > 0; ) {
      const leaves: number[] = [];
      for (const { id, task } of read) {
        (task.progress ? (task.kind === "epic" ? epics : parents) : leaves).push(id);
      }
      yield pruneSome(job, leaves, spared);
      read = rows.find(sql, read.at(-1)?.id, ROWS_PER_STEP);
    }
  }
  for (const ids of [parents, epics]) {
    while (ids.length > 0) yield pruneSome(job, ids.splice(-ROWS_PER_STEP), spared);
  }
}

/** Adds to `spared` the parents of those that stay. */
function pruneSome(job: Job, ids: number[], spared: Set<number>): number {
  const { board } = job.services.work;
  const pruned: number[] = [];
  for (const id of ids) {
    const [project, task] = [board.projects.withId(projectIdOf(id)), board.rows.get(id)];
    if (!task) continue;
    if (spared.has(id) || isNeeded(job, project, task)) {
      if (task.parent !== undefined) spared.add(idOf(project, task.parent));
      continue;
    }
    pruned.push(id);
    if (!job.dryRun) remove(job, project, task);
  }
  if (!job.dryRun && pruned.length > 0) board.index.remove(pruned);
  return pruned.length;
}

function sprintOf({ services }: Job, project: Project, { sprint }: Task): Sprint | undefined {
  return sprint === undefined ? undefined : services.work.sprints.get(`${project.key} ${sprint}`);
}

function isNeeded(job: Job, project: Project, task: Task): boolean {
  const { services, before, dryRun } = job;
  const { board } = services.work;
  const sprint = sprintOf(job, project, task);
  if (sprint?.completedAt === null) return true;
  if (!isPrunable(board.look(project, THE_BUS), task, before)) return true;
  // It may have been given a child since its children were looked at.
  const sql = "SELECT 1 FROM tasks INDEXED BY tasks_by_parent WHERE parent = ? LIMIT 1";
  return (
    !dryRun && !!task.progress && board.rows.select(sql, idOf(project, task.number)).length > 0
  );
}

function remove(job: Job, project: Project, task: Task): void {
  const { board, sprints } = job.services.work;
  board.decide(project, THE_BUS, (step) => detach(step, task));
  board.rows.remove(project, task);
  project.counts[task.state]--;
  board.projects.save(project);
  const sprint = sprintOf(job, project, task);
  if (!sprint) return;
  const { tasks, done } = sprint.pruned ?? { tasks: 0, done: 0 };
  const pruned = { tasks: tasks + 1, done: done + Number(task.state === "done") };
  sprints.set(`${project.key} ${sprint.name}`, { ...sprint, pruned });
}
