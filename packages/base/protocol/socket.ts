import * as z from "zod";
import { attempt, BusError } from "../core/index.ts";
import type { Answer, Handover } from "./answer.ts";
import { parseJson } from "./parse.ts";
import { SOCKET_PROTOCOL } from "./versions.ts";

// A home's Unix socket carries lines of JSON. Many requests may be in flight, matched by `id`.

const callOrigin = z.object({
  thread: z.string().nullable(),
  cwd: z.string().nullable(),
  /** What `~` stands for. */
  userHome: z.string().nullable(),
  /** The ids that Claude Code and Codex give the commands of a conversation. */
  conversations: z.array(z.string()).optional(),
  /** Says which terminal calls, where one conversation is open in several. */
  pid: z.int().optional(),
  /** The threads of each `bus hold` around the caller. */
  holds: z.array(z.string()).optional(),
  /** The variables that name proxies and certificates, which `connect` keeps for the link. */
  network: z.record(z.string(), z.string()).optional(),
});
/** Who is calling, and from where. */
export type CallOrigin = z.infer<typeof callOrigin>;

const piped = z.array(z.object({ name: z.string(), text: z.string() }));
/** What a command has read from its stdin and its pipes, under the names that it was given. */
export type Piped = z.infer<typeof piped>;

const commandLine = z.object({
  argv: z.array(z.string()),
  piped: piped.optional(),
  /** The command's own idempotency key, for when `argv` has none. */
  key: z.string().optional(),
  /** Of the terminal that will show the answer. */
  width: z.int().min(1).max(10_000).optional().catch(undefined),
});
export type CommandLine = z.infer<typeof commandLine>;

const id = z.number();
const versioned = z.object({ protocol: z.number().default(1) });
const work = { id, ...versioned.shape, ...callOrigin.shape };

const socketRequest = z.discriminatedUnion("type", [
  /** Answered as text. A daemon that was started on demand makes way for a later `builtAt`. */
  z.object({ type: z.literal("argv"), ...work, ...commandLine.shape, builtAt: z.number() }),
  z.object({ type: z.literal("call"), ...work, op: z.string(), input: z.unknown() }),
  /** The answer to request `id` reached its reader, so its messages count as handed over. */
  z.object({ type: z.literal("written"), id, count: z.int().min(0).optional() }),
  /** Nobody wants the answer to request `id` any more. */
  z.object({ type: z.literal("cancel"), id }),
  z.object({ type: z.literal("stop"), id }),
]);
export type SocketRequest = z.infer<typeof socketRequest>;
/** A request that runs an operation. */
export type WorkRequest = Extract<SocketRequest, { type: "argv" | "call" }>;

/** Why a request in this protocol is refused, if it is. */
export function mismatchOf({ protocol }: { protocol: number }): string | undefined {
  if (protocol === SOCKET_PROTOCOL) return undefined;
  const older =
    protocol < SOCKET_PROTOCOL
      ? "this `bus` command or client"
      : "the program that serves this home";
  return `the versions do not match: upgrade ${older}`;
}

/** A request that cannot be read may be in another protocol, and is then refused as that. */
export function readSocketRequest(line: string): SocketRequest {
  try {
    return parseJson(socketRequest, line, "the request");
  } catch (error) {
    const mismatch = attempt(() => mismatchOf(parseJson(versioned, line, "the request")));
    throw mismatch === undefined ? error : new BusError("invalid", mismatch);
  }
}

export interface Printed {
  exitCode: number;
  stdout: string;
  stderr: string;
}

/** The answer to a command line. The route must end `handover`. */
export interface PrintedAnswer {
  printed: Printed;
  handover?: Handover | undefined;
}

/** With `confirm`, the server awaits a `written` or a `cancel`. */
export type SocketReply = { id: number } & (
  | ({ type: "printed"; confirm: boolean } & Printed)
  | { type: "answer"; confirm: boolean; answer: Answer }
  /** Nothing was done, because the server is stopping. Ask its successor. Id 0 means all. */
  | { type: "retry" }
  /** Follows `written` once that is on disk, and `stop` once the server has agreed. */
  | { type: "done" }
  | { type: "refused"; message: string }
);
