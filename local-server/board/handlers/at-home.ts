import type { Forwardable } from "../../../packages/base/protocol/forwarding.ts";
import type { Handler } from "../../base/call.ts";
import { claimVerbHandlers } from "./claim-verbs.ts";
import { findingHandlers } from "./finding.ts";
import { planningHandlers } from "./planning.ts";
import { projectHandlers } from "./projects.ts";
import { scheduleHandlers } from "./schedules.ts";
import { sprintHandlers } from "./sprints.ts";
import { workHandlers } from "./work.ts";

/** Every operation as a board's own server runs it, for its threads and for visitors alike. */
export const homeHandlers = {
  ...projectHandlers,
  ...planningHandlers,
  ...workHandlers,
  ...findingHandlers,
  ...sprintHandlers,
  ...scheduleHandlers,
  ...claimVerbHandlers,
};

export const forwardableHandlers: { [Name in Forwardable]: Handler<Name> } = homeHandlers;
