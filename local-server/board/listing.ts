import { facetsOf } from "../../packages/base/core/board/facets.ts";
import type { Task, TaskState } from "../../packages/base/core/board/task.ts";
import { type Clock, takeTurns } from "../../packages/base/system/clock.ts";
import type { Board } from "./board.ts";
import { idsOf } from "./ids.ts";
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

/** The narrowest indexes that have, between them, every task that may match. */
function sourcesOf({ parentId, sprint, states }: Filter): string[] {
  if (parentId !== undefined) return ["tasks INDEXED BY tasks_by_parent WHERE parent = @parentId"];
  if (sprint !== undefined) return ["tasks INDEXED BY tasks_by_sprint WHERE sprint = @sprint"];
  const placed = "task_places WHERE place IN (SELECT value FROM json_each(@places))";
  return states.includes("done") ? [placed, "task_outcomes WHERE true"] : [placed];
}

/** Selects the first `@slice` ids from `@low` to `@high`. */
function queryOf(filter: Filter): string {
  const first = `ORDER BY id ${filter.newestFirst ? "DESC" : ""} LIMIT @slice`;
  const parts = sourcesOf(filter).map(
    (source) => `SELECT id FROM (SELECT id FROM ${source} AND id BETWEEN @low AND @high ${first})`,
  );
  return `${parts.join(" UNION ALL ")} ${first}`;
}

/** Up to `limit` tasks, in the order of their keys. A long scan takes turns with other work. */
export async function listTasks(
  { rows, lanes }: Board,
  clock: Clock,
  filter: Filter,
  limit: number,
): Promise<{ id: number; task: Task }[]> {
  const { project, states, facets, parentId, sprint, newestFirst, afterId } = filter;
  const sql = queryOf(filter);
  let [low, high] = idsOf(project);
  const pass = (id: number): void => {
    if (newestFirst) high = Math.min(high, id - 1);
    else low = Math.max(low, id + 1);
  };
  if (afterId !== undefined) pass(afterId);

  const found = [];
  for (let slice = limit; ; slice = ROWS_PER_SLICE) {
    const ready = states.includes("ready") ? lanes.names(project) : [];
    const places = JSON.stringify([...states, ...ready]);
    const read = rows.find(sql, { parentId, sprint, places, low, high, slice });
    for (const row of read) {
      const { task } = row;
      const has = facetsOf(task);
      pass(row.id);
      if (!states.includes(task.state) || !facets.every((facet) => has.includes(facet))) continue;
      if (found.push(row) === limit) return found;
    }
    if (read.length < slice) return found;
    await takeTurns(clock);
  }
}
