import { rowOf } from "../../../packages/base/board/index.ts";
import {
  MOVES,
  parseFacet,
  parseProjectName,
  parseQuery,
  parseTag,
  parseTaskName,
  TASK_STATES,
} from "../../../packages/base/core/board/index.ts";
import { BusError, excerpt, formatAddress } from "../../../packages/base/core/index.ts";
import type {
  findingOperations,
  InputOf,
  ResultOf,
  view,
} from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import { search as searchEvents } from "../../events/index.ts";
import { actorOf, type BoardCall, type BoardNeeds, onTask, projectNamed } from "../calls.ts";
import { boardOf } from "../columns.ts";
import { listTasks } from "../listing.ts";
import type { FoundTask, StoredProject } from "../projects.ts";
import { findMatches, RANKED_MATCHES } from "../search.ts";
import { shownTask } from "../shown-task.ts";
import { ALL_IDS } from "../task-rows.ts";

/** Undefined stands for all of this server's projects. */
function scopeOf(call: BoardCall, typed: string | undefined): StoredProject | undefined {
  call.services.claims.catchUp();
  return typed === undefined ? undefined : projectNamed(call, typed);
}

function rowFor(call: BoardCall, { project, task }: FoundTask): view.TaskRow {
  return rowOf(call.services.board.look(project, actorOf(call)), task);
}

async function list(input: InputOf<"task.list">, call: BoardCall): Promise<view.TaskPage> {
  const { n = 50, parent } = input;
  const project = scopeOf(call, input.project ?? (parent && parseTaskName(parent).project));
  const found = await listTasks(call, project, input, n + 1);
  const tasks = found.slice(0, n).map((one) => rowFor(call, one));
  const next = found.length > n ? (tasks.at(-1)?.key ?? null) : null;
  if (next) call.notes.push(`there are more. For the next page, add: --after ${next}`);
  return { tasks, next };
}

async function search(input: InputOf<"task.search">, call: BoardCall): Promise<view.SearchPage> {
  const { n = 20, offset = 0 } = input;
  const { board } = call.services;
  const query = parseQuery(input.query ?? "");
  const project = scopeOf(call, input.project);
  await board.index.catchUp();
  const { matches, cutShort } = await findMatches(
    call.services,
    query,
    project?.source.ids ?? ALL_IDS,
    ({ facet, value }) => parseFacet(facet, value, actorOf(call), project?.key ?? null),
  );
  const tasks = matches.slice(offset, offset + n).flatMap(({ id, score, snippet }) => {
    const found = board.projects.find(id);
    return found ? [{ ...rowFor(call, found), snippet, score }] : [];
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

function overview(input: InputOf<"task.board">, call: BoardCall): Promise<view.TaskBoard> {
  const { board, claims } = call.services;
  claims.catchUp();
  const project = projectNamed(call, input.project);
  return boardOf(call.services, project, () => board.look(project, actorOf(call)), input.n ?? 5);
}

function show(input: InputOf<"task.show">, call: BoardCall): view.ShownTask {
  const {
    project,
    step,
    result: task,
  } = onTask(call, input.key, (step, number) => step.get(number));
  return shownTask(call, project.source, step, task, input);
}

async function history(
  { key, n = 100 }: InputOf<"task.history">,
  call: BoardCall,
): Promise<view.TaskHistory> {
  const { streams, clock } = call.services;
  const { step, number } = onTask(call, key, (step, number) => step.get(number));
  const query = { ref: step.resourceOf(number), type: "bus.task", limit: n };
  const { entries, more } = await searchEvents(streams.events, clock, query);
  const events = entries.map(({ envelope: { ts, type, payload } }) => {
    const detail = Object.entries(payload ?? {}).map(([name, value]) => {
      if (typeof value === "string" && (name === "by" || name === "assignee" || name === "to")) {
        return [name, step.address(value)];
      }
      return [name, typeof value === "number" && name !== "revision" ? step.key(value) : value];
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

function workflow(): ResultOf<"task.workflow"> {
  return TASK_STATES.flatMap((from) =>
    Object.entries(MOVES[from]).map(([to, by]) => ({ from, to, by })),
  );
}

export function savedSearch(call: BoardCall, name: string): view.SavedSearch {
  const saved = call.services.board.searches.get(parseTag("the search", name));
  if (saved) return saved;
  const list = `${call.caller.program} task saved list`;
  throw new BusError("not_found", `no search is saved as ${excerpt(name)}. See: ${list}`);
}

function save(input: InputOf<"task.saved.add">, call: BoardCall): view.SavedSearch {
  const { board } = call.services;
  const name = parseTag("the search", input.name);
  const named = input.project === undefined ? undefined : parseProjectName(input.project);
  if (named?.server === null) board.projects.require(named, actorOf(call));
  const { groups, excluded } = parseQuery(input.query);
  for (const term of [...groups.flat(), ...excluded]) {
    if ("facet" in term) parseFacet(term.facet, term.value, actorOf(call), named?.project ?? null);
  }
  const saved = {
    name,
    query: input.query.trim(),
    project: named ? formatAddress(named.project, named.server) : null,
  };
  board.searches.set(saved);
  board.announce("search.saved", call.caller.thread, { name });
  return saved;
}

function forget({ name }: InputOf<"task.saved.remove">, call: BoardCall): view.SavedSearch {
  const { board } = call.services;
  const saved = savedSearch(call, name);
  board.searches.delete(saved.name);
  board.announce("search.removed", call.caller.thread, { name: saved.name });
  return saved;
}

function listSaved(input: InputOf<"task.saved.list">, call: BoardCall): view.SavedSearch[] {
  return call.page(call.services.board.searches.values(), input);
}

export const findingHandlers: HandlersFor<typeof findingOperations, BoardNeeds> = {
  "task.list": list,
  "task.board": overview,
  "task.show": show,
  "task.search": search,
  "task.history": history,
  "task.workflow": workflow,
  "task.saved.add": save,
  "task.saved.list": listSaved,
  "task.saved.remove": forget,
};
