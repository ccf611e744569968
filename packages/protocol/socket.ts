import { z } from "zod";
import type { Answer } from "./operation.ts";

// A home's Unix socket carries lines of JSON. Many requests may be in flight, matched by `id`.

const origin = {
  id: z.number(),
  thread: z.string().nullable(),
  cwd: z.string().nullable(),
  /** What `~` stands for. */
  userHome: z.string().nullable(),
  conversations: z.array(z.string()).optional(),
  holds: z.array(z.string()).optional(),
};

export const socketRequest = z.discriminatedUnion("type", [
  /** A command line, answered as text. `builtAt` lets a newer executable replace an older daemon. */
  z.object({
    type: z.literal("argv"),
    ...origin,
    protocol: z.number(),
    builtAt: z.number(),
    argv: z.array(z.string()),
  }),
  z.object({ type: z.literal("call"), ...origin, op: z.string(), input: z.unknown() }),
  /** The answer to request `id` reached its reader, so its messages count as handed over. */
  z.object({ type: z.literal("written"), id: z.number(), count: z.int().min(0).optional() }),
  /** Nobody wants the answer to request `id` any more. */
  z.object({ type: z.literal("cancel"), id: z.number() }),
  z.object({ type: z.literal("stop"), id: z.number() }),
]);
export type SocketRequest = z.infer<typeof socketRequest>;

export interface Printed {
  exitCode: number;
  stdout: string;
  stderr: string;
}

export type SocketReply = { id: number } & (
  | ({ type: "printed"; confirm: boolean } & Printed)
  /** With `confirm`, the server awaits a `written` or a `cancel`. */
  | { type: "answer"; confirm: boolean; answer: Answer }
  /** Nothing was done, because the server is stopping. Ask its successor. */
  | { type: "retry" }
  /** Follows `written` once that is on disk, and `stop` once the server has agreed. */
  | { type: "done" }
  | { type: "refused"; message: string }
);
