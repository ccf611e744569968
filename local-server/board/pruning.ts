import { detach, isPrunable } from "../../packages/base/core/board/index.ts";
import type { Store } from "../store/index.ts";
import type { Board } from "./board.ts";
import type { FoundTask } from "./projects.ts";

const TASKS_PER_STEP = 100;

interface Pruning {
  store: Store;
  board: Board;
  /** What has not changed since this moment is old. */
  before: number;
  dryRun: boolean;
}

/**
 * Yields how many tasks it deleted, or would have, after each short step. Children go before their
 * parents, and a parent stays for as long as one of its children does.
 */
export function* pruneTasks(job: Pruning): Generator<number, void> {
  const sql = `SELECT id, kind, details ->> 'progress' IS NOT NULL AS isParent
    FROM tasks INDEXED BY tasks_by_state
    WHERE state IN ('done', 'cancelled') AND id > ? ORDER BY id LIMIT ${TASKS_PER_STEP}`;
  const [parents, epics]: [number[], number[]] = [[], []];
  const spared = new Set<number>();
  for (let last: number | undefined = 0; last !== undefined; ) {
    const rows: { id: number; kind: string; isParent: number }[] = job.store.all(sql, last);
    const leaves: number[] = [];
    for (const { id, kind, isParent } of rows) {
      (isParent ? (kind === "epic" ? epics : parents) : leaves).push(id);
    }
    yield pruneSome(job, leaves, spared);
    last = rows.at(-1)?.id;
  }
  for (const ids of [parents, epics]) {
    while (ids.length > 0) yield pruneSome(job, ids.splice(-TASKS_PER_STEP), spared);
  }
}

/** Adds to `spared` the parents of those that stay. */
function pruneSome(job: Pruning, ids: number[], spared: Set<number>): number {
  const { board, dryRun } = job;
  const pruned: number[] = [];
  for (const id of ids) {
    const found = board.projects.find(id);
    // A copy keeps every task, since the relay may ask for any of them back.
    if (!found?.project.isWritable) continue;
    const { project, task } = found;
    if (spared.has(id) || isNeeded(job, found)) {
      if (task.parent !== undefined) spared.add(project.source.idOf(task.parent));
      continue;
    }
    pruned.push(id);
    if (dryRun) continue;
    board.decide(project, (step) => detach(step, task));
    project.pauses.delete(task.number);
    project.source.remove(task);
  }
  if (!dryRun && pruned.length > 0) board.index.remove(pruned);
  return pruned.length;
}

function isNeeded({ board, before, dryRun }: Pruning, { project, task }: FoundTask): boolean {
  if (!isPrunable(board.look(project), task, before)) return true;
  // It may have been given a child since its children were looked at.
  return !dryRun && !!task.progress && project.source.childrenOf(task.number).length > 0;
}
