import { facetsOf } from "../../packages/core/board/facets.ts";
import type { Task, TaskState } from "../../packages/core/board/task.ts";
import { type Clock, takeTurns } from "../../packages/system/clock.ts";
import type { Board } from "./board.ts";
import { idsOf } from "./ids.ts";
import type { Lanes } from "./lanes.ts";
import type { Project } from "./projects.ts";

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
    return { from: "tasks INDEXED BY tasks_by_parent WHERE parent = ?", values: [parentId] };
  }
  if (sprint !== undefined) {
    return { from: "tasks INDEXED BY tasks_by_sprint WHERE sprint = ?", values: [sprint] };
  }
  if (states.includes("done")) {
    return {
      from: `${states.length === 1 ? "task_outcomes" : "tasks"} NOT INDEXED WHERE true`,
      values: [],
    };
  }
  const places = [...states, ...(states.includes("ready") ? lanes.names(project) : [])];
  return {
    from: "task_places WHERE place IN (SELECT value FROM json_each(?))",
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
    const sql = `SELECT id FROM ${from} AND id BETWEEN ? AND ?
      ORDER BY id ${newestFirst ? "DESC" : ""} LIMIT ?`;
    const rows = table.find(sql, ...values, low, high, slice);
    for (const row of rows) {
      const { task } = row;
      const has = facetsOf(task);
      pass(row.id);
      if (!states.includes(task.state) || !facets.every((facet) => has.includes(facet))) continue;
      if (found.push(row) === limit) return found;
    }
    if (rows.length < slice) return found;
    await takeTurns(clock);
  }
}
