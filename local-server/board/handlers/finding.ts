import { rowOf } from "../../../packages/base/board/index.ts";
import {
  type BoardStep,
  leaseKey,
  MOVES,
  type ProjectName,
  parseFacet,
  parseProjectName,
  parseQuery,
  parseTag,
  parseTaskName,
  TASK_STATES,
} from "../../../packages/base/core/board/index.ts";
import { assert, BusError, excerpt, formatAddress } from "../../../packages/base/core/index.ts";
import type {
  findingOperations,
  InputOf,
  ResultOf,
  view,
} from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import { search as searchEvents } from "../../events/index.ts";
import { actorOf, type BoardCall, type BoardNeeds, readerOf } from "../calls.ts";
import { boardOf } from "../columns.ts";
import { ADDRESS_FIELDS, keysInEvents } from "../copies/history.ts";
import { ageOfAll, projectsToRead, projectToRead } from "../copies/reading.ts";
import { listTasks, spellingsOf } from "../listing.ts";
import type { FoundTask, StoredProject } from "../projects.ts";
import { findMatches, RANKED_MATCHES } from "../search.ts";
import { shownTask } from "../shown-task.ts";
import { ALL_IDS } from "../task-rows.ts";

/** Reads one project, or all. One that is replaced during a long read loses its rows, so that is repeated. */
async function reading<Result>(
  call: BoardCall,
  name: ProjectName | undefined,
  read: (project: StoredProject | undefined) => Promise<Result>,
): Promise<Result & view.CopyAge> {
  for (;;) {
    const all = name ? [await projectToRead(call, name)] : await projectsToRead(call);
    const result = await read(name && all[0]?.project);
    if (all.every(({ project }) => project.isListed)) return { ...result, ...ageOfAll(all) };
    call.notes.length = 0;
  }
}

function rowFor(call: BoardCall, { project, task }: FoundTask): view.TaskRow {
  return rowOf(call.services.board.look(project, readerOf(call, project)), task);
}

function list(input: InputOf<"task.list">, call: BoardCall): Promise<view.TaskPage> {
  const { n = 50, parent, project: typed } = input;
  const ofParent = parent ? parseTaskName(parent) : undefined;
  return reading(
    call,
    typed === undefined ? ofParent : parseProjectName(typed),
    async (project) => {
      const found = await listTasks(call, project, input, n + 1);
      const tasks = found.slice(0, n).map((one) => rowFor(call, one));
      const next = found.length > n ? (tasks.at(-1)?.key ?? null) : null;
      if (next) call.notes.push(`there are more. For the next page, add: --after ${next}`);
      return { tasks, next };
    },
  );
}

function search(input: InputOf<"task.search">, call: BoardCall): Promise<view.SearchPage> {
  const { n = 20, offset = 0 } = input;
  const { board } = call.services;
  const query = parseQuery(input.query ?? "");
  const name = input.project === undefined ? undefined : parseProjectName(input.project);
  return reading(call, name, async (project) => {
    await board.index.catchUp();
    const { matches, isCutShort } = await findMatches(
      call.services,
      query,
      { ids: project?.source.ids ?? ALL_IDS, skip: offset, most: n + 1 },
      ({ facet, value }) => spellingsOf(call, facet, value, project),
    );
    const tasks = matches.slice(0, n).flatMap(({ id, score, snippet }) => {
      const found = board.projects.find(id);
      return found ? [{ ...rowFor(call, found), snippet, score }] : [];
    });
    const next = matches.length > n ? offset + n : null;
    if (next) call.notes.push(`there are more. For the next page, add: --offset ${next}`);
    if (isCutShort) {
      call.notes.push(
        `only the newest ${RANKED_MATCHES} matches, and as many in titles, were ranked. The others follow them`,
      );
    }
    return { tasks, next };
  });
}

function overview(input: InputOf<"task.board">, call: BoardCall): Promise<view.TaskBoard> {
  const { services } = call;
  return reading(call, parseProjectName(input.project), (project) => {
    assert(project, "a board is of one project");
    const look = (): BoardStep => services.board.look(project, readerOf(call, project));
    return boardOf(services, project, look, input.n ?? 5);
  });
}

async function show(input: InputOf<"task.show">, call: BoardCall): Promise<view.ShownTask> {
  const name = parseTaskName(input.key);
  const { project, age } = await projectToRead(call, name);
  const step = call.services.board.look(project, readerOf(call, project));
  return { ...shownTask(call, project.source, step, step.get(name.number), input), ...age };
}

async function history(
  { key, n = 100 }: InputOf<"task.history">,
  call: BoardCall,
): Promise<view.TaskHistory> {
  const { streams, clock, board } = call.services;
  const name = parseTaskName(key);
  const { project } = await projectToRead(call, name);
  const step = board.look(project, readerOf(call, project));
  const { number } = step.get(name.number);
  const pages = await Promise.all(
    keysInEvents(board, project).map((known) => {
      const query = { refs: [leaseKey(known, number)], type: "bus.task", limit: n };
      return searchEvents(streams.events, clock, query);
    }),
  );
  const entries = pages.flatMap((page) => page.entries).sort((a, b) => a.stream_id - b.stream_id);
  // What precedes its last beginning is of a former project with this name, or was copied twice.
  const added = entries.findLastIndex(({ envelope }) => envelope.type === "bus.task.added");
  const shown = entries.slice(Math.max(added, entries.length - n, 0));
  const events = shown.map(({ envelope: { ts, type, payload } }) => {
    const { at = ts, ...fields }: { at?: string } = payload ?? {};
    const detail = Object.entries(fields).map(([name, value]) => {
      if (typeof value === "string" && ADDRESS_FIELDS.includes(name)) {
        return [name, step.address(value)];
      }
      return [name, typeof value === "number" && name !== "revision" ? step.key(value) : value];
    });
    return { ts: at, type: type.replace("bus.task.", ""), detail: Object.fromEntries(detail) };
  });
  if (events[0]?.type !== "added") {
    call.notes.push(
      entries.length > n || pages.some(({ more }) => more)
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
  const { board, copies } = call.services;
  const name = parseTag("the search", input.name);
  const named = input.project === undefined ? undefined : parseProjectName(input.project);
  if (named?.server === null && !copies.named(named))
    throw copies.unknown(named, call.caller.program);
  const project = named ? formatAddress(named.project, named.server) : null;
  const { groups, excluded } = parseQuery(input.query);
  for (const term of [...groups.flat(), ...excluded]) {
    if ("facet" in term) parseFacet(term.facet, term.value, actorOf(call), project);
  }
  const saved = { name, query: input.query.trim(), project };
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
