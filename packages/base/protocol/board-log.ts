import * as z from "zod";
import {
  type BoardChange,
  commentRecord,
  projectRecord,
  scheduleRecord,
  sprintRecord,
  TASK_STATES,
  type Task,
  taskRecord,
  waitRecord,
} from "../core/board/index.ts";
import { recurringTask } from "./operations/task-projects.ts";

// The log of a shared project. The relay writes an entry for each step of the board, and a server
// builds its copy by applying them in order, with no rule.

const count = z.int().min(0);

/** What a unique key keeps of its task: all that a repeated `task add` is answered with. */
export const keyedTask = z.object({
  uniqueKey: z.string(),
  number: count,
  state: z.enum(TASK_STATES),
  revision: count,
});
export type KeyedTask = z.infer<typeof keyedTask>;

export const boardChange = z.discriminatedUnion("table", [
  z.object({ table: z.literal("project"), value: projectRecord }),
  z.object({ table: z.literal("sprint"), value: sprintRecord }),
  z.object({
    table: z.literal("schedule"),
    name: z.string(),
    value: scheduleRecord.extend({ task: recurringTask }).nullable(),
  }),
  z.object({ table: z.literal("wait"), address: z.string(), value: waitRecord.nullable() }),
  z.object({
    table: z.literal("comment"),
    task: count,
    number: count,
    value: commentRecord,
  }),
]) satisfies z.ZodType<BoardChange>;

/** The fields of a task that a step set, and those that it removed. */
const taskPatch = z.object({
  number: count,
  set: z.record(z.string(), z.unknown()),
  unset: z.array(z.string()).optional(),
});
export type TaskPatch = z.infer<typeof taskPatch>;

/** What happened to a task, or else to its project. */
const loggedEvent = z.object({
  type: z.string(),
  by: z.string().nullable(),
  detail: z.record(z.string(), z.unknown()).optional(),
  /** As the event left it. */
  task: keyedTask.omit({ uniqueKey: true }).optional(),
  /** In an upload, which tells of the past. Otherwise it is the time of its entry. */
  at: z.int().optional(),
});
export type LoggedEvent = z.infer<typeof loggedEvent>;

/** What one step did, or one piece of an upload. */
export const logContent = z.object({
  /** Those that are new to the log. */
  tasks: z.array<z.ZodType<Task>>(taskRecord),
  patches: z.array(taskPatch),
  records: z.array(boardChange),
  events: z.array(loggedEvent),
  /** In an upload: the unique keys of tasks that were pruned. */
  prunedKeys: z.array(keyedTask).optional(),
});
export type LogContent = z.infer<typeof logContent>;

export const logEntry = logContent.extend({
  /** From 1 in each epoch, with no gap. */
  seq: count,
  /** The project's version once this is applied. */
  version: count,
  at: z.number(),
});
export type LogEntry = z.infer<typeof logEntry>;

/** A field is changed when it is another object, since no rule changes one in place. */
export function patchBetween(before: Task, after: Task): TaskPatch {
  const patch: TaskPatch = { number: after.number, set: {} };
  let field: keyof Task;
  for (field in after) {
    if (after[field] === before[field]) continue;
    if (after[field] !== undefined) patch.set[field] = after[field];
    else patch.unset = [...(patch.unset ?? []), field];
  }
  return patch;
}

/** A removed field stays as undefined, as it does when a rule removes it. */
export function applyPatch(task: Task, { set, unset = [] }: TaskPatch): Task {
  const removed = Object.fromEntries(unset.map((field) => [field, undefined]));
  return { ...task, ...set, ...removed };
}
