import * as z from "zod";
import { PRIORITIES, TASK_KINDS, TASK_STATES } from "../core/board/index.ts";

// Tasks as callers see them. These are schemas because an answer may come from the relay.

const text = z.string();
const texts = z.array(text);
const maybeText = text.nullable();
const state = z.enum(TASK_STATES);

/** Set when the relay is away, and the answer is from a copy that was last current at this time. */
const copyAge = z.object({ as_of: text.optional() });
export type CopyAge = z.infer<typeof copyAge>;

/** The answer to a change. */
export const taskReceipt = z.object({ key: text, state, revision: z.int() });
export type TaskReceipt = z.infer<typeof taskReceipt>;

export const addedTask = taskReceipt.extend({ duplicate: z.boolean() });
export type AddedTask = z.infer<typeof addedTask>;

const heading = {
  title: text,
  kind: z.enum(TASK_KINDS),
  priority: z.enum(PRIORITIES),
  labels: texts,
};
const brief = { description: maybeText, acceptance: texts, payload: z.unknown() };
const signal = z.object({ name: text, received: z.boolean(), payload: z.unknown() }).nullable();

/** What others have learned of a task so far. Both lists have the latest few, oldest first. */
const story = {
  past_failures: z.array(z.object({ worker: text, ended: text, reason: text })),
  comment_count: z.int(),
  comments: z.array(z.object({ author: maybeText, created: text, text })),
};

const taskRow = taskReceipt.extend({
  ...heading,
  assignee: maybeText,
  parent: maybeText,
  sprint: maybeText,
  estimate: z.number().nullable(),
  actionable: z.boolean(),
  /** Why a ready task cannot be leased yet. */
  hindrance: maybeText,
  /** Why it came to its present state. */
  reason: maybeText,
  lease: z.object({ holder: text, token: z.number(), expires: text }).nullable(),
  /** All of its descendants. */
  progress: z
    .object({
      total: z.int(),
      done: z.int(),
      cancelled: z.int(),
      estimate: z.number(),
      estimate_done: z.number(),
    })
    .nullable(),
  updated: text,
});
export type TaskRow = z.infer<typeof taskRow>;

export const taskDetail = taskRow.extend({
  ...brief,
  created: text,
  creator: maybeText,
  requires: texts,
  group: maybeText,
  unique_key: maybeText,
  attempts: z.int(),
  failures: z.int(),
  starts: maybeText,
  blocked_by: texts,
  blocks: texts,
  relates_to: texts,
  duplicates: texts,
  duplicated_by: texts,
  when: maybeText,
  signal,
  compensates: maybeText,
  worker: maybeText,
  result: z.unknown(),
  evidence: maybeText,
  ...story,
});
export type TaskDetail = z.infer<typeof taskDetail>;

export interface ShownTask extends TaskDetail, CopyAge {
  /** Numbered from 1, oldest first. */
  comments: (TaskDetail["comments"][number] & { number: number })[];
  /** The `--after` of the following page of comments. */
  next: number | null;
  child_count: number;
  /** The first of them, open or closed. */
  children: TaskRow[];
}

export interface BoardColumn {
  state: TaskRow["state"];
  count: number;
  /** Open ones by priority and then age, with the hindered last. Closed ones newest first. */
  tasks: TaskRow[];
}

export interface TaskBoard extends CopyAge {
  project: string;
  name: string | null;
  paused: boolean;
  /** One for each state. */
  columns: BoardColumn[];
}

/** A blocker's outcome. With `omitted` it was too much to carry, and `task show` has it. */
const input = z.object({
  key: text,
  title: maybeText,
  state,
  result: z.unknown(),
  evidence: maybeText,
  omitted: z.boolean(),
});
export type TaskInput = z.infer<typeof input>;

/** A task under a lease, with all that its worker needs. */
const leasedTask = z.object({
  key: text,
  token: z.number(),
  expires: text,
  ttl_ms: z.number(),
  revision: z.int(),
  /** From 1. */
  attempt: z.int(),
  ...heading,
  ...brief,
  signal,
  inputs: z.array(input),
  ...story,
});
export type LeasedTask = z.infer<typeof leasedTask>;

export const nextResult = z.object({
  claimed: leasedTask.nullable(),
  /** The caller's place on the wait list. */
  waiting: z.int().optional(),
});
export type NextResult = z.infer<typeof nextResult>;

/** `claimed` is there with `--next`. */
export const doneResult = taskReceipt.extend({ claimed: leasedTask.nullable().optional() });
export type DoneResult = z.infer<typeof doneResult>;

export const doneMany = z.object({ done: z.int(), claimed: z.array(leasedTask) });
export type DoneMany = z.infer<typeof doneMany>;

/** `next` is the `--after` of the following page. */
export const taskPage = copyAge.extend({ tasks: z.array(taskRow), next: maybeText });
export type TaskPage = z.infer<typeof taskPage>;

/** `next` is the `--offset` of the following page. Matches in a snippet stand in « and ». */
export const searchPage = copyAge.extend({
  tasks: z.array(taskRow.extend({ snippet: text, score: z.number() })),
  next: z.int().nullable(),
});
export type SearchPage = z.infer<typeof searchPage>;

export const taskHistory = z.array(
  z.object({ ts: text, type: text, detail: z.record(text, z.unknown()) }),
);
export type TaskHistory = z.infer<typeof taskHistory>;

export const projectView = copyAge.extend({
  key: text,
  name: maybeText,
  paused: z.boolean(),
  shared: z.boolean(),
  cap: z.int().nullable(),
  group_caps: z.record(text, z.int()),
  counts: z.record(state, z.int()),
  /** How many of the ready tasks wait for something, and so cannot be leased yet. */
  hindered: z.int(),
  waiting: texts,
});
export type ProjectView = z.infer<typeof projectView>;

export const sprintView = z.object({
  name: text,
  goal: maybeText,
  created: text,
  completed: maybeText,
  tasks: z.int(),
  done: z.int(),
  /** How many were still open when it was completed. */
  carried_over: z.int(),
});
export type SprintView = z.infer<typeof sprintView>;

export const scheduleView = z.object({
  project: text,
  name: text,
  cron: text,
  timezone: text,
  title: text,
  next: maybeText,
  skip_if_open: z.boolean(),
});
export type ScheduleView = z.infer<typeof scheduleView>;

export interface SavedSearch {
  name: string;
  query: string;
  project: string | null;
}
