import { z } from "zod";
import { BOARD_LIMITS } from "../core/board/index.ts";
import { EXIT_CODES } from "../core/index.ts";
import * as view from "./board-views.ts";
import type { OperationName, ResultOf } from "./catalogue.ts";
import { failure } from "./records.ts";

// What two servers say to each other about a shared board. The relay passes it on unread, and
// says who it is from.

const id = z.string().max(64);

export const packet = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("call"),
    id,
    op: z.string(),
    input: z.unknown(),
    idempotencyKey: z.string().max(1_024).optional(),
    program: z.string().regex(/^[a-z ]{1,16}$/),
    capabilities: z.array(z.string()).max(BOARD_LIMITS.listItems),
  }),
  /** Undoes the lease or the wait of an earlier call, whose answer never reached its caller. */
  z.object({ type: z.literal("withdraw"), id, call: id }),
  /** The agent that ran this thread of the sender has exited. */
  z.object({ type: z.literal("exited"), id, thread: z.string() }),
  z.object({
    type: z.literal("answer"),
    id,
    answer: z.discriminatedUnion("ok", [
      z.object({
        ok: z.literal(true),
        result: z.unknown(),
        exit_code: z.int().min(0).max(EXIT_CODES.busy),
        notes: z.array(z.string()),
      }),
      z.object({ ok: z.literal(false), error: failure.loose() }),
    ]),
  }),
]);
export type Packet = z.infer<typeof packet>;
export type PacketOf<Type> = Extract<Packet, { type: Type }>;

const maybeText = z.string().nullable();
const target = { resource: z.string(), shared: z.boolean() };
const claim = z.object({
  resource: z.string(),
  spelled: z.string(),
  holder_thread: z.string(),
  holder_server: maybeText,
  reason: z.string(),
  claimed: z.string(),
  expires: z.string(),
  pickup: z.boolean(),
  token: z.number(),
  waiters: z.tuple([]),
});

const results = {
  "task.add": view.addedTask,
  "task.add-many": z.array(view.addedTask),
  "task.edit": view.taskReceipt,
  "task.move": view.taskReceipt,
  "task.assign": view.taskReceipt,
  "task.link": view.taskReceipt,
  "task.unlink": view.taskReceipt,
  "task.comment": view.taskReceipt,
  "task.retry": view.taskReceipt,
  "task.signal": view.taskReceipt,
  "task.next": view.nextResult,
  "task.take": view.nextResult,
  "task.done": view.doneResult,
  "task.review": view.taskReceipt,
  "task.release": view.taskReceipt,
  "task.block": view.taskReceipt,
  "task.fail": view.taskReceipt,
  "task.unwait": z.object({ left: z.boolean() }),
  "task.list": view.taskPage,
  "task.show": view.taskDetail,
  "task.search": view.searchPage,
  "task.history": view.taskHistory,
  "task.sprint.add": view.sprintView,
  "task.sprint.fill": view.sprintView,
  "task.sprint.complete": view.sprintView,
  "task.sprint.list": z.array(view.sprintView),
  heartbeat: z.object({
    schema: z.literal("bb-bus.heartbeat.v1"),
    result: z.literal("held"),
    claim,
    error: z.null(),
    ...target,
  }),
  release: z.object({
    schema: z.literal("bb-bus.release.v1"),
    result: z.literal("released"),
    forced_from: maybeText,
    granted_to: z.tuple([]),
    ...target,
  }),
  check: z.object({
    schema: z.literal("bb-bus.check.v1"),
    held: z.boolean(),
    claim: claim.nullable(),
    ...target,
  }),
  lease: z.object({
    schema: z.literal("bb-bus.lease.v1"),
    relay: z.null(),
    relay_now: z.null(),
    fetched_at: z.string(),
    server: maybeText,
    resource: z.string(),
    key: z.string(),
    held: z.boolean(),
    claim: claim.nullable(),
  }),
} satisfies Partial<Record<OperationName, z.ZodType>>;

export type Forwardable = keyof typeof results;

/** The operations that a thread of another server may run, and what each must answer. */
export const forwardedResults: { [Name in Forwardable]: z.ZodType<ResultOf<Name>> } = results;

export function isForwardable(name: string): name is Forwardable {
  return Object.hasOwn(results, name);
}
