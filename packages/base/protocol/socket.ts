import { z } from "zod";
import { attempt, BusError } from "../core/errors.ts";
import { compiled } from "./compiled.ts";
import { greeting } from "./link.ts";
import type { Answer } from "./operation.ts";
import { parseJson } from "./parse.ts";
import type { ShortCall } from "./shorthand.ts";
import { SOCKET_PROTOCOL } from "./versions.ts";

// A home's Unix socket carries lines of JSON. Many requests may be in flight, matched by `id`.

const origin = {
  id: z.number(),
  /** Left out, it is 1. */
  protocol: z.number().optional(),
  thread: z.string().nullable(),
  cwd: z.string().nullable(),
  /** What `~` stands for. */
  userHome: z.string().nullable(),
  conversations: z.array(z.string()).optional(),
  pid: z.int().optional(),
  holds: z.array(z.string()).optional(),
  network: z.record(z.string(), z.string()).optional(),
};

/** What a command has read from its stdin and its pipes, under the names that it was given. */
const piped = z.array(z.object({ name: z.string(), text: z.string() }));
export type Piped = z.infer<typeof piped>;

const socketRequest = z.discriminatedUnion("type", [
  /** A command line, answered as text. `builtAt` lets a newer executable replace an older daemon. */
  z.object({
    type: z.literal("argv"),
    ...origin,
    builtAt: z.number(),
    argv: z.array(z.string()),
    piped: piped.optional(),
    /** The command's own idempotency key, for when `argv` has none. */
    key: z.string().optional(),
  }),
  z.object({ type: z.literal("call"), ...origin, op: z.string(), input: z.unknown() }),
  /** The answer to request `id` reached its reader, so its messages count as handed over. */
  z.object({ type: z.literal("written"), id: z.number(), count: z.int().min(0).optional() }),
  /** Nobody wants the answer to request `id` any more. */
  z.object({ type: z.literal("cancel"), id: z.number() }),
  z.object({ type: z.literal("stop"), id: z.number() }),
]);
export type SocketRequest = z.infer<typeof socketRequest>;
export type CallRequest = Extract<SocketRequest, { type: "call" }>;

const shortCall: z.ZodType<ShortCall> = z.tuple([z.number(), z.string(), z.unknown()]);

/** Why a request in this protocol is refused, if it is. */
export function mismatchOf({
  protocol = 1,
}: {
  protocol?: number | undefined;
}): string | undefined {
  if (protocol === SOCKET_PROTOCOL) return undefined;
  const older =
    protocol < SOCKET_PROTOCOL
      ? "this `bus` command or client"
      : "the program that serves this home";
  return `the versions do not match: upgrade ${older}`;
}

/** A request that cannot be read may be in another protocol, and is then refused as that. */
export function readSocketRequest(line: string, lastCall?: CallRequest): SocketRequest {
  if (lastCall && line.startsWith("[")) {
    const [id, op, input] = parseJson(compiled(shortCall), line, "the request");
    return { ...lastCall, id, op, input };
  }
  try {
    return parseJson(compiled(socketRequest), line, "the request");
  } catch (error) {
    const mismatch = attempt(() => mismatchOf(parseJson(greeting, line, "the request")));
    throw mismatch === undefined ? error : new BusError("invalid", mismatch);
  }
}

export interface Printed {
  exitCode: number;
  stdout: string;
  stderr: string;
}

export type SocketReply = { id: number } & (
  | ({ type: "printed"; confirm: boolean } & Printed)
  /** With `confirm`, the server awaits a `written` or a `cancel`. */
  | { type: "answer"; confirm: boolean; answer: Answer }
  /** Nothing was done, because the server is stopping. Ask its successor. Id 0 means all. */
  | { type: "retry" }
  /** Follows `written` once that is on disk, and `stop` once the server has agreed. */
  | { type: "done" }
  | { type: "refused"; message: string }
);
