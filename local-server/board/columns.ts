import { rowOf } from "../../packages/base/board/index.ts";
import {
  type BoardStep,
  isClosed,
  PRIORITIES,
  type Priority,
  projectAs,
  TASK_STATES,
  type TaskState,
} from "../../packages/base/core/board/index.ts";
import type { view } from "../../packages/base/protocol/index.ts";
import { takeTurns } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { StoredProject } from "./projects.ts";

const ROWS_PER_SLICE = 1_000;
const IN_STATE = `SELECT id, priority FROM tasks INDEXED BY tasks_by_state
  WHERE state = ? AND id BETWEEN @lowest AND @highest ORDER BY id`;

interface Ranked {
  id: number;
  priority: Priority;
}

/** A project by state. `look` gives a step on it, for the moment at which the answer is made. */
export async function boardOf(
  base: Foundation,
  project: StoredProject,
  look: () => BoardStep,
  most: number,
): Promise<view.TaskBoard> {
  const { ids } = project.source;
  const tops = await Promise.all(
    TASK_STATES.map((state) => topOfColumn(base, project, state, most)),
  );
  const step = look();
  const columns = TASK_STATES.map((state, at): view.BoardColumn => {
    const found = tops[at]?.flatMap((id) => project.task(id - ids.lowest) ?? []) ?? [];
    // One may have moved on during the scan.
    const tasks = found.filter((task) => task.state === state).map((task) => rowOf(step, task));
    return { state, count: project.source.counts[state], tasks };
  });
  const { name, paused } = project.record;
  return { project: projectAs(step.actor, project.key), name, paused, columns };
}

/**
 * The row ids of the `most` tasks that head a state's column: open ones by priority and then age,
 * with the hindered last, and closed ones newest first. A long scan takes turns with other work.
 */
async function topOfColumn(
  { store, clock }: Foundation,
  { source }: StoredProject,
  state: TaskState,
  most: number,
): Promise<number[]> {
  const { ids } = source;
  if (isClosed({ state })) {
    return store.all<Ranked>(`${IN_STATE} DESC LIMIT ?`, state, most, ids).map(({ id }) => id);
  }
  const hindered = source.hindered();
  const rank = ({ id, priority }: Ranked): number =>
    PRIORITIES.indexOf(priority) + (hindered.has(id - ids.lowest) ? PRIORITIES.length : 0);
  let best: Ranked[] = [];
  for (let unread = ids; ; await takeTurns(clock)) {
    const rows = store.all<Ranked>(`${IN_STATE} LIMIT ${ROWS_PER_SLICE}`, state, unread);
    best = [...best, ...rows].sort((a, b) => rank(a) - rank(b)).slice(0, most);
    const last = rows[ROWS_PER_SLICE - 1];
    if (!last) return best.map(({ id }) => id);
    unread = { ...ids, lowest: last.id + 1 };
  }
}
