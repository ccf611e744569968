import type { TypedPlan } from "./fields.ts";
import type { Task } from "./task.ts";

// What a project has besides its tasks. No rule changes a record in place.

export interface ProjectRecord {
  key: string;
  name: string | null;
  paused: boolean;
  shared: boolean;
  /** How many tasks may be in progress at once. */
  cap: number | null;
  groupCaps: { group: string; most: number }[];
  lastNumber: number;
}

export interface Sprint {
  project: string;
  name: string;
  goal: string | null;
  createdAt: number;
  completedAt: number | null;
  carriedOver: number;
  /** Its tasks that were pruned, which it still counts. */
  prunedTasks: number;
  prunedDone: number;
}

export interface Schedule {
  project: string;
  name: string;
  cron: string;
  timezone: string;
  task: TypedPlan & { title: string; assignee?: string };
  /** Null once the expression has no more occurrences. */
  nextAt: number | null;
}

export interface LeaseRequest {
  address: string;
  capabilities: string[];
  /** It wants only tasks that have all of these. */
  labels: string[];
  ttlMs: number;
  /** The forwarded call that asks. Its sender withdraws the lease if the answer never arrives. */
  request?: string;
}

/** A request for a lease that stays on a project's wait list. */
export interface TaskWait extends LeaseRequest {
  project: string;
  program: string;
  /** The lowest is served first. */
  ticket: number;
  expiresAt: number;
}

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
