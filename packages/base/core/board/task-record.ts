import * as z from "zod";
import { PRIORITIES, TASK_KINDS, TASK_STATES, type Task } from "./task.ts";

const [text, int, number] = [z.string(), z.int(), z.number()];
const [texts, ints] = [z.array(text), z.array(int)];

const usualFields = z.object({
  number: int,
  revision: int,
  state: z.enum(TASK_STATES),
  title: text,
  kind: z.enum(TASK_KINDS),
  priority: z.enum(PRIORITIES),
  createdAt: number,
  updatedAt: number,
});

const otherFields = z.object({
  description: text,
  acceptance: texts,
  labels: texts,
  estimate: number,
  payload: z.unknown(),
  requires: texts,
  group: text,
  attempts: int,
  backoffMs: number,
  startAt: number,
  pauseMs: number,
  creator: text,
  assignee: text,
  uniqueKey: text,
  sprint: text,
  comments: int,
  parent: int,
  progress: z.object({
    total: int,
    done: int,
    cancelled: int,
    estimate: number,
    estimateDone: number,
  }),
  blockedBy: ints,
  blocks: ints,
  relatesTo: ints,
  duplicates: ints,
  duplicatedBy: ints,
  openBlockers: int,
  holder: text,
  failures: int,
  pastFailures: z.array(z.object({ worker: text, at: number, reason: text })),
  worker: text,
  result: z.unknown(),
  evidence: text,
  reason: text,
  condition: z.object({ blocker: int, path: texts, equals: text }),
  signal: z.object({ name: text, received: z.boolean(), payload: z.unknown().optional() }),
  workflow: z.object({ first: int, last: int }),
  compensates: int,
  rollingBack: z.boolean(),
});

/** A task as it travels. It keeps the fields that only a newer version knows. */
export const taskRecord = z.looseObject({
  ...usualFields.shape,
  ...otherFields.partial().shape,
}) satisfies z.ZodType<Task>;
