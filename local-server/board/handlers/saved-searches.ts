import {
  parseFacet,
  parseProjectName,
  parseQuery,
  parseTag,
} from "../../../packages/base/core/board/index.ts";
import { BusError, excerpt, formatAddress } from "../../../packages/base/core/index.ts";
import type { InputOf, view } from "../../../packages/base/protocol/index.ts";
import { actorOf, type BoardCall } from "../calls.ts";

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

export const savedSearchHandlers = {
  "task.saved.add": save,
  "task.saved.list": listSaved,
  "task.saved.remove": forget,
};
