import {
  parseProjectName,
  parseTaskName,
  taskNamedBy,
} from "../../../packages/base/core/board/index.ts";
import { BusError } from "../../../packages/base/core/index.ts";
import {
  type Forwardable,
  type InputOf,
  isForwardable,
  type ResultOf,
  type taskOperations,
} from "../../../packages/base/protocol/index.ts";
import type { Call, Handler, HandlersFor } from "../../base/index.ts";
import type { Forwarder } from "../across/forwarder.ts";
import type { BoardNeeds } from "../calls.ts";
import { readPlan } from "../plan-file.ts";
import { leaseVerbs, refuseClaim } from "./claim-verbs.ts";
import { findingHandlers, savedSearch } from "./finding.ts";
import { planningHandlers } from "./planning.ts";
import { projectHandlers } from "./projects.ts";
import { workHandlers } from "./work.ts";

type Needs = BoardNeeds & { forwarder: Forwarder };

const ownHandlers = {
  ...projectHandlers,
  ...planningHandlers,
  ...workHandlers,
  ...findingHandlers,
};

/** As the server that keeps a board runs them, for its own threads and for remote ones alike. */
export const forwardableHandlers: { [Name in Forwardable]: Handler<Name, BoardNeeds> } = {
  ...ownHandlers,
  ...leaseVerbs,
};

/** The server that an input names, such as `laptop` in `AG-1@laptop`. */
function serverIn(
  input: Partial<Record<"key" | "project" | "parent" | "resource", string>>,
): string | null {
  const { project, key = project === undefined ? input.parent : undefined, resource } = input;
  if (key?.includes("@")) return parseTaskName(key).server;
  if (project?.includes("@")) return parseProjectName(project).server;
  return (resource?.includes("@") && taskNamedBy(resource)?.server) || null;
}

/** Runs an operation here, or on the server that keeps the board that it names. */
function routed<Name extends Forwardable>(name: Name): Handler<Name, Needs> {
  return (input: InputOf<Name>, call: Call<Needs>): ResultOf<Name> | Promise<ResultOf<Name>> => {
    const { link, forwarder } = call.services;
    const server = serverIn(input);
    if (server === null || server === link.server) return forwardableHandlers[name](input, call);
    return forwarder.call(server, name, input, call);
  };
}

async function addMany(
  { file, ...input }: InputOf<"task.add-many">,
  call: Call<Needs>,
): Promise<ResultOf<"task.add-many">> {
  if (file !== undefined && input.tasks) {
    throw new BusError("invalid", "give either tasks or a file, not both");
  }
  const tasks = file === undefined ? input.tasks : await readPlan(call.files(), file);
  return routed("task.add-many")({ ...input, tasks }, call);
}

async function search(
  { saved, ...input }: InputOf<"task.search">,
  call: Call<Needs>,
): Promise<ResultOf<"task.search">> {
  if ((saved === undefined) === (input.query === undefined)) {
    throw new BusError("invalid", "give either a query or --saved NAME");
  }
  if (saved === undefined) return routed("task.search")(input, call);
  const { query, project } = savedSearch(call, saved);
  return routed("task.search")({ project: project ?? undefined, ...input, query }, call);
}

const forwardable = Object.keys(ownHandlers).filter(isForwardable);

/** Files and saved searches are the caller's own, so they are read before the call is routed. */
export const taskHandlers: HandlersFor<typeof taskOperations, Needs> = {
  ...ownHandlers,
  ...Object.fromEntries(forwardable.map((name) => [name, routed(name)])),
  "task.add-many": addMany,
  "task.search": search,
};

/** The verbs of claims, for a resource that is a task of a board. */
export const leaseHandlers = {
  claim: refuseClaim,
  heartbeat: routed("heartbeat"),
  release: routed("release"),
  check: routed("check"),
  lease: routed("lease"),
};
