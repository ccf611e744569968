import { facetsOf, type TaskState } from "../../packages/base/core/board/index.ts";
import { takeTurns } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { FoundTask, Projects } from "./projects.ts";
import type { IdRange } from "./task-rows.ts";

const ROWS_PER_SLICE = 1_000;

interface TaskFilter {
  ids: IdRange;
  states: readonly TaskState[];
  /** A task must have all of these. */
  facets: string[];
  /** These two are among the facets, and are given again because each has an index. */
  parent: number | undefined;
  sprint: string | undefined;
  newestFirst: boolean;
  afterId: number | undefined;
}

/** The narrowest index that has every task that may match. */
function indexFor({ parent, sprint }: TaskFilter): string {
  if (parent !== undefined) return "tasks_by_parent WHERE parent = @parent";
  if (sprint !== undefined) return "tasks_by_sprint WHERE sprint = @sprint";
  return "tasks_by_state WHERE state IN (SELECT value FROM json_each(@states))";
}

/** Up to `limit` tasks, in the order of their keys. A long scan takes turns with other work. */
export async function listTasks(
  { store, clock }: Foundation,
  projects: Projects,
  filter: TaskFilter,
  limit: number,
): Promise<FoundTask[]> {
  const { ids, states, facets, parent, sprint, newestFirst, afterId } = filter;
  const sql = `SELECT id FROM tasks INDEXED BY ${indexFor(filter)}
    AND id BETWEEN @lowest AND @highest ORDER BY id ${newestFirst ? "DESC" : ""} LIMIT @slice`;
  const values = { ...ids, parent, sprint, states: JSON.stringify(states) };
  const pass = (id: number): void => {
    if (newestFirst) values.highest = Math.min(values.highest, id - 1);
    else values.lowest = Math.max(values.lowest, id + 1);
  };
  if (afterId !== undefined) pass(afterId);

  const matches: FoundTask[] = [];
  for (let slice = limit; ; slice = ROWS_PER_SLICE) {
    const rows = store.all<{ id: number }>(sql, { ...values, slice });
    for (const { id } of rows) {
      pass(id);
      const found = projects.find(id);
      if (!found || !states.includes(found.task.state)) continue;
      const has = facetsOf(found.task);
      if (!facets.every((facet) => has.includes(facet))) continue;
      if (matches.push(found) === limit) return matches;
    }
    if (rows.length < slice) return matches;
    await takeTurns(clock);
  }
}
