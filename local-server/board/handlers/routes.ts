import { BusError } from "../../../packages/base/core/index.ts";
import type { InputOf, ResultOf, taskOperations } from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import type { BoardCall, BoardNeeds } from "../calls.ts";
import { findingHandlers, savedSearch } from "./finding.ts";
import { planningHandlers } from "./planning.ts";
import { projectHandlers } from "./projects.ts";
import { workHandlers } from "./work.ts";

async function search(
  { saved, ...input }: InputOf<"task.search">,
  call: BoardCall,
): Promise<ResultOf<"task.search">> {
  if ((saved === undefined) === (input.query === undefined)) {
    throw new BusError("invalid", "give either a query or --saved NAME");
  }
  if (saved === undefined) return findingHandlers["task.search"](input, call);
  const { query, project } = savedSearch(call, saved);
  return findingHandlers["task.search"]({ project: project ?? undefined, ...input, query }, call);
}

export const taskHandlers: HandlersFor<typeof taskOperations, BoardNeeds> = {
  ...projectHandlers,
  ...planningHandlers,
  ...workHandlers,
  ...findingHandlers,
  "task.search": search,
};
