import {
  parseProjectName,
  parseTaskName,
  taskNamedBy,
} from "../../../packages/base/core/board/keys.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import type { InputOf, ResultOf } from "../../../packages/base/protocol/catalogue.ts";
import {
  type Forwardable,
  forwardedResults,
  isForwardable,
} from "../../../packages/base/protocol/forwarding.ts";
import type { Call } from "../../base/call.ts";
import { readPlan } from "../plan-file.ts";
import { forwardableHandlers, homeHandlers } from "./at-home.ts";
import { savedSearch } from "./saved-searches.ts";

/** The server that an input names, such as `home` in `AG-1@home`. */
function serverIn(input: {
  key?: string;
  project?: string;
  parent?: string;
  resource?: string;
}): string | null {
  const { project, key = project === undefined ? input.parent : undefined, resource } = input;
  if (key?.includes("@")) return parseTaskName(key).server;
  if (project?.includes("@")) return parseProjectName(project).server;
  return (resource?.includes("@") && taskNamedBy(resource)?.server) || null;
}

/** Runs an operation here, or at the home of the board that it names. */
function route<Name extends Forwardable>(
  name: Name,
  input: InputOf<Name>,
  call: Call,
): ResultOf<Name> | Promise<ResultOf<Name>> {
  const { link, work } = call.services;
  const home = serverIn(input);
  if (home === null || home === link.server) return forwardableHandlers[name](input, call);
  return work.forwarder.call(home, name, input, call);
}

async function addMany(
  { file, ...input }: InputOf<"task.add-many">,
  call: Call,
): Promise<ResultOf<"task.add-many">> {
  if (file !== undefined && input.tasks) {
    throw new BusError("invalid", "give either tasks or a file, not both");
  }
  const tasks = file === undefined ? input.tasks : await readPlan(call.files(), file);
  return route("task.add-many", { ...input, tasks }, call);
}

async function search(
  { saved, ...input }: InputOf<"task.search">,
  call: Call,
): Promise<ResultOf<"task.search">> {
  if ((saved === undefined) === (input.query === undefined)) {
    throw new BusError("invalid", "give either a query or --saved NAME");
  }
  if (saved === undefined) return route("task.search", input, call);
  const { query, project } = savedSearch(call, saved);
  return route("task.search", { project: project ?? undefined, ...input, query }, call);
}

const routed = Object.keys(forwardedResults)
  .filter(isForwardable)
  .map((name) => [name, (input: InputOf<typeof name>, call: Call) => route(name, input, call)]);

/** Files and saved searches are the caller's own, so they are read before the call is routed. */
export const boardHandlers: typeof homeHandlers = {
  ...homeHandlers,
  ...Object.fromEntries(routed),
  "task.add-many": addMany,
  "task.search": search,
};
