import * as z from "zod";
import type { TypedPlan } from "./fields.ts";
import type { Task } from "./task.ts";

// What a project has besides its tasks. No rule changes a record in place.

const [text, int] = [z.string(), z.int()];

export const projectRecord = z.object({
  key: text,
  name: text.nullable(),
  paused: z.boolean(),
  shared: z.boolean(),
  /** How many tasks may be in progress at once. */
  cap: int.nullable(),
  groupCaps: z.array(z.object({ group: text, most: int })),
  lastNumber: int,
});
export type ProjectRecord = z.infer<typeof projectRecord>;

export const sprintRecord = z.object({
  project: text,
  name: text,
  goal: text.nullable(),
  createdAt: int,
  completedAt: int.nullable(),
  carriedOver: int,
  /** Its tasks that were pruned, which it still counts. */
  prunedTasks: int,
  prunedDone: int,
});
export type Sprint = z.infer<typeof sprintRecord>;

export const scheduleRecord = z.object({
  project: text,
  name: text,
  cron: text,
  timezone: text,
  /** As it was typed. The fields are those of an operation, so their schema is the protocol's. */
  task: z.custom<TypedPlan & { title: string; assignee?: string }>(),
  /** Null once the expression has no more occurrences. */
  nextAt: int.nullable(),
  /** It counts as the creator of each task. */
  creator: text.optional(),
  /** Whether an occurrence adds nothing while `lastTask` is open. */
  skipIfOpen: z.boolean(),
  lastTask: int.optional(),
});
export type Schedule = z.infer<typeof scheduleRecord>;

/** What a waiter of a project waits for. */
export const waitRecord = z.object({
  project: text,
  address: text,
  capabilities: z.array(text),
  /** It wants only tasks that have all of these. */
  labels: z.array(text),
});
export type TaskWait = z.infer<typeof waitRecord>;
export type LeaseRequest = Omit<TaskWait, "project"> & { ttlMs: number };

/** Since when a thread has been able to reach the board without a break. Undefined if it cannot now. */
export type ReachableSince = (address: string) => number | undefined;

export const commentRecord = z.object({ author: text.nullable(), createdAt: z.number(), text });
export type TaskComment = z.infer<typeof commentRecord>;

/** What a thread is to be told of some tasks. */
export const taskNotice = z.object({
  to: text,
  type: z.enum(["failed", "blocked", "in_review", "cancelled", "unassigned", "assigned", "ready"]),
  /** Who did it, or with `unassigned`, who has gone. */
  by: text.nullable(),
  project: text,
  at: z.number(),
  /** The first few of `count`. */
  tasks: z.array(z.object({ number: int, revision: int, title: text, reason: text.optional() })),
  count: int,
  /** In place of tasks: all that this schedule will add. */
  schedule: text.optional(),
});
export type TaskNotice = z.infer<typeof taskNotice>;
export type NoticeType = TaskNotice["type"];

/** A record that was written, or removed when `value` is null. */
export type BoardChange =
  | { table: "project"; value: ProjectRecord }
  | { table: "sprint"; value: Sprint }
  | { table: "schedule"; name: string; value: Schedule | null }
  | { table: "wait"; address: string; value: TaskWait | null }
  | { table: "comment"; task: number; number: number; value: TaskComment };

export interface TaskChange {
  /** The key of the claim that is the task's lease. Its events are filed under that too. */
  resource: string;
  before: Task | undefined;
  after: Task;
}

/** What happened to a task, or else to its project. */
export interface BoardEvent {
  type: string;
  by: string | null;
  detail: object | undefined;
  resource?: string;
  task?: Task;
}
