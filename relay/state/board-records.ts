import * as z from "zod";
import type { BoardChange, Task } from "../../packages/base/core/board/index.ts";
import type { LogEntry } from "../../packages/base/protocol/index.ts";

// What the journal keeps of shared boards. A board is one upload of a project and all that followed
// it, so a project that is being replaced has two.

/** Tasks are parsed as they come from a server, and not again at each start. */
const trusted = <T>(): z.ZodType<T[]> => z.custom<T[]>(Array.isArray);

/** The entries `first` to `last` of a log, which are in the store under `name`. */
const segment = z.object({ name: z.string(), first: z.number(), last: z.number() });
export type Segment = z.infer<typeof segment>;

const boardHeader = z.object({
  project: z.string(),
  origin: z.string(),
  seq: z.number(),
  version: z.number(),
  /** A copy that has reached this entry has each task that has left memory, as it is now. */
  evictedThrough: z.number(),
  /** The same, for tasks with a unique key. */
  keysThrough: z.number(),
});
export type BoardHeader = z.infer<typeof boardHeader>;

export const boardUpdate = z.discriminatedUnion("type", [
  z.object({ type: z.literal("begun"), header: boardHeader, segments: z.array(segment) }),
  z.object({ type: z.literal("logged"), entry: z.custom<LogEntry>() }),
  /** These come into memory and change nothing: they are from a snapshot, or were recalled. */
  z.object({
    type: z.literal("loaded"),
    tasks: trusted<Task>().optional(),
    records: trusted<BoardChange>().optional(),
    tail: trusted<LogEntry>().optional(),
  }),
  z.object({ type: z.literal("archived"), segment }),
  z.object({ type: z.literal("evicted"), tasks: z.array(z.number()) }),
]);
export type BoardUpdate = z.infer<typeof boardUpdate>;

/** A project that servers can see. */
export const sharedProject = z.object({
  board: z.string(),
  /** The last entry of its upload. */
  uploaded: z.number(),
  /** The server that is making it local. */
  takenBy: z.string().nullable(),
});

/** The first answer to a verb with an idempotency key. */
export const keptAnswer = z.object({
  server: z.string(),
  fingerprint: z.string(),
  at: z.number(),
  /** As JSON. */
  reply: z.string(),
});
