import { findingOperations } from "./task-finding.ts";
import { planningOperations } from "./task-planning.ts";
import { projectOperations, scheduleOperations, sprintOperations } from "./task-projects.ts";
import { workOperations } from "./task-work.ts";

export const taskOperations = {
  ...projectOperations,
  ...planningOperations,
  ...workOperations,
  ...findingOperations,
  ...sprintOperations,
  ...scheduleOperations,
};
