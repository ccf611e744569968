import { HOUR, MINUTE, SECOND } from "../index.ts";

export const TASK_STATES = [
  "backlog",
  "ready",
  "in_progress",
  "in_review",
  "blocked",
  "done",
  "cancelled",
  "failed",
] as const;
export type TaskState = (typeof TASK_STATES)[number];

export const TASK_KINDS = ["epic", "story", "task", "bug", "spike", "subtask"] as const;
export type TaskKind = (typeof TASK_KINDS)[number];

/** Best first. */
export const PRIORITIES = ["urgent", "high", "medium", "low"] as const;
export type Priority = (typeof PRIORITIES)[number];

export const DEFAULT_ATTEMPTS = 3;
export const DEFAULT_BACKOFF_MS = 10 * SECOND;
export const DEFAULT_LEASE_MS = 30 * MINUTE;
export const LONGEST_LEASE_MS = 24 * HOUR;

export const BOARD_LIMITS = {
  titleChars: 200,
  descriptionChars: 20_000,
  jsonChars: 32_000,
  /** The blockers' titles and results that come with a lease. So it fits a frame of the link. */
  inputChars: 128_000,
  listItems: 20,
  links: 1_000,
  comments: 500,
  /** How many of the latest failures a task keeps, and of its comments come with a lease. */
  pastFailures: 5,
  leaseComments: 20,
  attempts: 1_000,
  /** So that the answer fits a frame of the link, whatever the names. */
  tasksPerCall: 5_000,
  doneAtOnce: 100,
  compensatedSteps: 200,
  sprintTasks: 5_000,
  groupCaps: 1_000,
  /** How many tasks a check for a cycle reads. */
  cycleSearch: 50_000,
} as const;

/** The descendants of a task. */
export interface Progress {
  total: number;
  done: number;
  cancelled: number;
  estimate: number;
  estimateDone: number;
}

/** Run only if the result of `blocker`, at `path`, is `equals`. */
export interface Condition {
  blocker: number;
  path: string[];
  equals: string;
}

/** What a planner writes. */
export interface Plan {
  title: string;
  kind: TaskKind;
  priority: Priority;
  description?: string;
  acceptance?: string[];
  labels?: string[];
  estimate?: number;
  payload?: unknown;
  /** The capabilities that a worker must have declared. */
  requires?: string[];
  group?: string;
  attempts?: number;
  backoffMs?: number;
  /** Set until that moment has come: a delayed start, or a backoff. */
  startAt?: number;
  /** The length of that pause, unless it was given as a date. */
  pauseMs?: number;
}

/** Never changed in place. Tasks name each other by number, so links stay within a project. */
export interface Task extends Plan {
  number: number;
  revision: number;
  state: TaskState;
  createdAt: number;
  updatedAt: number;
  creator?: string;
  assignee?: string;
  uniqueKey?: string;
  sprint?: string;
  comments?: number;

  parent?: number;
  progress?: Progress;
  blockedBy?: number[];
  blocks?: number[];
  relatesTo?: number[];
  duplicates?: number[];
  duplicatedBy?: number[];
  openBlockers?: number;

  /** The owner of the claim on this task. Set exactly while it is in progress. */
  holder?: string;
  failures?: number;
  /** The latest, oldest first. Unlike their count, they outlast a retry. */
  pastFailures?: { worker: string; at: number; reason: string }[];
  /** Who gave the result. */
  worker?: string;
  result?: unknown;
  evidence?: string;
  /** Why it came to its present state. */
  reason?: string;

  condition?: Condition;
  signal?: { name: string; received: boolean; payload?: unknown };
  /** The numbers that its workflow spans, if that has compensations. */
  workflow?: { first: number; last: number };
  compensates?: number;
  /** On a compensation: a step of its workflow has failed. */
  rollingBack?: boolean;
}

/** A failed task is not closed: it holds up its dependants until it is retried or cancelled. */
export function isClosed({ state }: Pick<Task, "state">): boolean {
  return state === "done" || state === "cancelled";
}

export function hasOpenChildren({ progress }: Task): boolean {
  return !!progress && progress.total > progress.done + progress.cancelled;
}

/** Why nobody can lease this task now, if anything. */
export function hindranceOf(task: Task): string | undefined {
  if (task.state !== "ready") return `is ${spellState(task.state)}`;
  if (task.kind === "epic") return "is an epic, which is worked through its children";
  if (task.openBlockers) return "waits for its blockers";
  if (hasOpenChildren(task)) return "waits for its children";
  if (task.startAt !== undefined) return "waits for its start";
  if (task.signal?.received === false) return `waits for the signal ${task.signal.name}`;
  return undefined;
}

export function isActionable(task: Task): boolean {
  return task.state === "ready" && hindranceOf(task) === undefined;
}

/** Whether it is ready, and yet waits for something. */
export function isHindered(task: Task): boolean {
  return task.state === "ready" && !isActionable(task);
}

export function spellState(state: TaskState): string {
  return state.replace("_", " ");
}
