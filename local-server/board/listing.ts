import { facetsOf } from "../../packages/core/board/facets.ts";
import type { Task, TaskState } from "../../packages/core/board/task.ts";
import { type Clock, takeTurns } from "../../packages/system/clock.ts";
import type { Board } from "./board.ts";
import type { Lanes } from "./lanes.ts";
import type { Project } from "./projects.ts";
import { idsOf, type TaskRecord, taskIn } from "./rows.ts";

const ROWS_PER_SLICE = 1_000;

export interface Filter {
  project: Project | undefined;
  states: readonly TaskState[];
  /** A task must have all of these. */
  facets: string[];
  /** These two are among the facets, and are given again because each has an index. */
  parentId: number | undefined;
  sprint: string | undefined;
  newestFirst: boolean;
  afterId: number | undefined;
}

/** The narrowest index that has every task that may match. */
function sourceOf(
  lanes: Lanes,
  { project, parentId, sprint, states }: Filter,
): { from: string; values: unknown[] } {
  if (parentId !== undefined) {
    return { from: "INDEXED BY tasks_by_parent WHERE parent = ?", values: [parentId] };
  }
  if (sprint !== undefined) {
    return { from: "INDEXED BY tasks_by_sprint WHERE sprint = ?", values: [sprint] };
  }
  if (states.includes("done")) return { from: "NOT INDEXED WHERE true", values: [] };
  const places = [...states, ...(states.includes("ready") ? lanes.names(project) : [])];
  return {
    from: "INDEXED BY tasks_by_place WHERE place IN (SELECT value FROM json_each(?))",
    values: [JSON.stringify(places)],
  };
}

/** Up to `limit` tasks, in the order of their keys. A long scan takes turns with other work. */
export async function listTasks(
  { rows: table, lanes }: Board,
  clock: Clock,
  filter: Filter,
  limit: number,
): Promise<{ id: number; task: Task }[]> {
  const { states, facets, newestFirst, afterId } = filter;
  let [low, high] = idsOf(filter.project);
  const pass = (id: number): void => {
    if (newestFirst) high = Math.min(high, id - 1);
    else low = Math.max(low, id + 1);
  };
  if (afterId !== undefined) pass(afterId);

  const found = [];
  for (let slice = limit; ; slice = ROWS_PER_SLICE) {
    const { from, values } = sourceOf(lanes, filter);
    const sql = `SELECT id, task FROM tasks ${from} AND id BETWEEN ? AND ?
      ORDER BY id ${newestFirst ? "DESC" : ""} LIMIT ?`;
    const rows = table.select<TaskRecord>(sql, ...values, low, high, slice);
    for (const row of rows) {
      const task = taskIn(row);
      const has = facetsOf(task);
      pass(row.id);
      if (!states.includes(task.state) || !facets.every((facet) => has.includes(facet))) continue;
      if (found.push({ id: row.id, task }) === limit) return found;
    }
    if (rows.length < slice) return found;
    await takeTurns(clock);
  }
}
