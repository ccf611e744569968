import { z } from "zod";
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
});
export type Schedule = z.infer<typeof scheduleRecord>;

/** A request for a lease that stays on a project's wait list. */
export const waitRecord = z.object({
  project: text,
  address: text,
  program: text,
  capabilities: z.array(text),
  /** It wants only tasks that have all of these. */
  labels: z.array(text),
  ttlMs: int,
  /** The forwarded call that asks. Its sender withdraws the lease if the answer never arrives. */
  request: text.optional(),
  /** The lowest is served first. */
  ticket: int,
  expiresAt: int,
});
export type TaskWait = z.infer<typeof waitRecord>;
export type LeaseRequest = Omit<TaskWait, "project" | "program" | "ticket" | "expiresAt">;

export interface TaskComment {
  author: string | null;
  createdAt: number;
  text: string;
}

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
