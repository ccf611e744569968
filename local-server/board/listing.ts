import {
  type FacetName,
  facetsOf,
  isClosed,
  isHindered,
  parseChoice,
  parseFacet,
  parseTag,
  parseTaskName,
  splitProject,
  TASK_STATES,
  type TaskState,
} from "../../packages/base/core/board/index.ts";
import { formatAddress, isRemote } from "../../packages/base/core/index.ts";
import type { InputOf } from "../../packages/base/protocol/index.ts";
import { takeTurns } from "../../packages/base/system/index.ts";
import { actorOf, type BoardCall } from "./calls.ts";
import type { FoundTask, StoredProject } from "./projects.ts";
import { ALL_IDS, splitId } from "./task-rows.ts";

const ROWS_PER_SLICE = 1_000;
const SINGLE_FACETS = ["kind", "priority", "assignee", "sprint", "parent"] as const;

type Filter = InputOf<"task.list">;

function statesOf({ states, all, actionable, hindered }: Filter): TaskState[] {
  if (states?.length) return states.map((state) => parseChoice("--state", state, TASK_STATES));
  return actionable || hindered
    ? ["ready"]
    : TASK_STATES.filter((state) => all || !isClosed({ state }));
}

/** A facet as `project` stores it. Without one, also as any does: an assignee is full in a shared one. */
export function spellingsOf(
  call: BoardCall,
  name: FacetName,
  text: string,
  project: StoredProject | undefined,
): string[] {
  const actor = actorOf(call);
  const facet = parseFacet(name, text, actor, project?.key ?? null);
  const mayBeFull = name === "assignee" && !project && !isRemote(facet) && actor.server !== null;
  return mayBeFull ? [facet, formatAddress(facet, actor.server)] : [facet];
}

/** A task must have one of each. */
function facetsIn(filter: Filter, call: BoardCall, project: StoredProject | undefined): string[][] {
  const typed = [
    ...SINGLE_FACETS.map((name) => [name, filter[name]] as const),
    ...(filter.labels ?? []).map((label) => ["label", label] as const),
    ["is", filter.actionable ? "actionable" : undefined] as const,
  ];
  return typed.flatMap(([name, text]) =>
    text === undefined ? [] : [spellingsOf(call, name, text, project)],
  );
}

/** The narrowest index that has every task that may match, and the value to look up in it. */
function indexFor({ parent, sprint }: Filter, states: TaskState[]): [string, string | number] {
  if (parent) return ["tasks_by_parent WHERE parent = ?", parseTaskName(parent).number];
  if (sprint) return ["tasks_by_sprint WHERE sprint = ?", parseTag("--sprint", sprint)];
  return ["tasks_by_state WHERE state IN (SELECT value FROM json_each(?))", JSON.stringify(states)];
}

/** Up to `limit` tasks, in the order of their keys. A long scan takes turns with other work. */
export async function listTasks(
  call: BoardCall,
  project: StoredProject | undefined,
  filter: Filter,
  limit: number,
): Promise<FoundTask[]> {
  const { store, clock, board, copies } = call.services;
  const [states, facets] = [statesOf(filter), facetsIn(filter, call, project)];
  const [index, value] = indexFor(filter, states);
  const sql = `SELECT id FROM tasks INDEXED BY ${index}
    AND id BETWEEN @lowest AND @highest ORDER BY id ${filter.newest ? "DESC" : ""} LIMIT @slice`;
  const unread = { ...(project?.source.ids ?? ALL_IDS) };
  const pass = (id: number): void => {
    if (filter.newest) unread.highest = Math.min(unread.highest, id - 1);
    else unread.lowest = Math.max(unread.lowest, id + 1);
  };
  if (filter.after !== undefined) {
    const after = parseTaskName(filter.after);
    const place = copies.named(after);
    const from = place?.scope === "shared" ? board.projects.get(place.key) : place?.project;
    const rows = project && splitProject(project.key).project === after.project ? project : from;
    if (!rows) throw copies.unknown(after, call.caller.program);
    pass(rows.source.idOf(after.number));
  }

  const matches: FoundTask[] = [];
  for (let slice = limit; ; slice = ROWS_PER_SLICE) {
    const rows = store.all<{ id: number }>(sql, value, { ...unread, slice });
    for (const { id } of rows) {
      pass(id);
      if (filter.hindered && project?.source.hindered().has(splitId(id)[1]) === false) continue;
      const found = board.projects.find(id);
      if (!found || !states.includes(found.task.state)) continue;
      if (filter.hindered && !isHindered(found.task)) continue;
      const has = facetsOf(found.task);
      if (!facets.every((spellings) => spellings.some((facet) => has.includes(facet)))) continue;
      if (matches.push(found) === limit) return matches;
    }
    if (rows.length < slice) return matches;
    await takeTurns(clock);
  }
}
