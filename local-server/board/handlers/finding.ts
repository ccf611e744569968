import { addressAs, keyAs } from "../../../packages/base/core/board/actor.ts";
import { type FacetName, parseFacet } from "../../../packages/base/core/board/facets.ts";
import { parseChoice, parseTag } from "../../../packages/base/core/board/fields.ts";
import { leaseKey, parseTaskName } from "../../../packages/base/core/board/keys.ts";
import { MOVES } from "../../../packages/base/core/board/moves.ts";
import { parseQuery } from "../../../packages/base/core/board/query.ts";
import {
  isClosed,
  TASK_STATES,
  type Task,
  type TaskState,
} from "../../../packages/base/core/board/task.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import type * as view from "../../../packages/base/protocol/board-views.ts";
import type { InputOf, ResultOf } from "../../../packages/base/protocol/catalogue.ts";
import type { findingOperations } from "../../../packages/base/protocol/operations/task-finding.ts";
import type { Call, HandlersFor } from "../../base/call.ts";
import { search as searchEvents } from "../../events/search.ts";
import { actorOf, atProject, atTask, Visit } from "../calls.ts";
import { commentsOn } from "../comments.ts";
import { idOf, projectIdOf } from "../ids.ts";
import { listTasks } from "../listing.ts";
import type { Project } from "../projects.ts";
import { findMatches, RANKED_MATCHES } from "../search.ts";
import { detailOf, rowOf } from "../views.ts";
import { savedSearchHandlers } from "./saved-searches.ts";

/** Undefined stands for all of this server's projects, which no visitor may see. */
function scopeOf(call: Call, typed: string | undefined): Project | undefined {
  call.services.claims.catchUp();
  if (typed !== undefined) return atProject(call, typed).project;
  if (call instanceof Visit) throw new BusError("invalid", "name a project");
  return undefined;
}

function rowAt(call: Call, id: number, task: Task): view.TaskRow {
  const { board } = call.services.work;
  return rowOf(
    { board, project: board.projects.withId(projectIdOf(id)), actor: actorOf(call) },
    task,
  );
}

function idAt(call: Call, key: string | undefined): number | undefined {
  const at = key === undefined ? undefined : atTask(call, key);
  return at && idOf(at.project, at.number);
}

function statesOf({ states, all, actionable }: InputOf<"task.list">): TaskState[] {
  if (states?.length) {
    return [...new Set(states.map((state) => parseChoice("--state", state, TASK_STATES)))];
  }
  return actionable ? ["ready"] : TASK_STATES.filter((state) => all || !isClosed({ state }));
}

async function list(input: InputOf<"task.list">, call: Call): Promise<view.TaskPage> {
  const { n = 50, parent, sprint } = input;
  const project = scopeOf(call, input.project ?? (parent && parseTaskName(parent).project));
  const facet = (name: FacetName, text: string | undefined): string[] =>
    text === undefined ? [] : [parseFacet(name, text, actorOf(call), project?.key ?? null)];
  const filter = {
    project,
    states: statesOf(input),
    facets: [
      ...(["kind", "priority", "assignee", "sprint", "parent"] as const).flatMap((name) =>
        facet(name, input[name]),
      ),
      ...(input.labels ?? []).flatMap((label) => facet("label", label)),
      ...(input.actionable ? facet("is", "actionable") : []),
    ],
    parentId: idAt(call, parent),
    sprint: sprint && parseTag("--sprint", sprint),
    newestFirst: !!input.newest,
    afterId: idAt(call, input.after),
  };
  const found = await listTasks(call.services.work.board, call.services.clock, filter, n + 1);
  const tasks = found.slice(0, n).map(({ id, task }) => rowAt(call, id, task));
  const next = found.length > n ? (tasks.at(-1)?.key ?? null) : null;
  if (next) call.notes.push(`there are more. For the next page, add: --after ${next}`);
  return { tasks, next };
}

async function search(input: InputOf<"task.search">, call: Call): Promise<view.SearchPage> {
  const { n = 20, offset = 0 } = input;
  const { work } = call.services;
  const query = parseQuery(input.query ?? "");
  const project = scopeOf(call, input.project);
  await work.board.index.catchUp();
  const { matches, cutShort } = await findMatches(
    call.services,
    query,
    project,
    ({ facet, value }) => parseFacet(facet, value, actorOf(call), project?.key ?? null),
  );
  const tasks = matches.slice(offset, offset + n).flatMap(({ id, score, snippet }) => {
    const task = work.board.rows.get(id);
    return task ? [{ ...rowAt(call, id, task), snippet, score }] : [];
  });
  const next = offset + n < matches.length ? offset + n : null;
  if (next) call.notes.push(`there are more. For the next page, add: --offset ${next}`);
  if (cutShort) {
    call.notes.push(
      `only the newest ${RANKED_MATCHES} matches, and as many in titles, were ranked. Narrow the query`,
    );
  }
  return { tasks, next };
}

function show({ key, comments = 20 }: InputOf<"task.show">, call: Call): view.TaskDetail {
  const at = atTask(call, key);
  const task = at.board.look(at.project, at.actor).get(at.number);
  return detailOf(
    at,
    task,
    commentsOn(call.services.store, idOf(at.project, at.number), task, comments),
  );
}

async function history(
  { key, n = 100 }: InputOf<"task.history">,
  call: Call,
): Promise<view.TaskHistory> {
  const { streams, clock } = call.services;
  const { board, project, actor, number } = atTask(call, key);
  board.look(project, actor).get(number);
  const query = { ref: leaseKey(project.key, number), type: "bus.task", limit: n };
  const { entries, more } = await searchEvents(streams.events, clock, query);
  const events = entries.map(({ envelope: { ts, type, payload } }) => {
    const detail = Object.entries(payload ?? {}).map(([name, value]) => {
      if (typeof value === "string" && (name === "by" || name === "assignee")) {
        return [name, addressAs(actor, value)];
      }
      return [
        name,
        typeof value === "number" && name !== "revision" ? keyAs(actor, project.key, value) : value,
      ];
    });
    return { ts, type: type.replace("bus.task.", ""), detail: Object.fromEntries(detail) };
  });
  if (events[0]?.type !== "added") {
    call.notes.push(
      more
        ? "there are earlier events: raise -n"
        : "the event stream no longer has the earlier events",
    );
  }
  return events;
}

export const findingHandlers: HandlersFor<typeof findingOperations> = {
  "task.list": list,
  "task.show": show,
  "task.search": search,
  "task.history": history,
  "task.workflow": (): ResultOf<"task.workflow"> =>
    TASK_STATES.flatMap((from) =>
      Object.entries(MOVES[from]).map(([to, by]) => ({ from, to, by })),
    ),
  ...savedSearchHandlers,
};
