import { z } from "zod";
import {
  type ClaimEvent,
  HOLDING_ENDS,
  type Holding,
  type Nudge,
  WAIT_ENDS,
  type Waiter,
} from "../core/claims/records.ts";
import { type ErrorCode, EXIT_CODES } from "../core/errors.ts";
import { fits, LIMITS } from "../core/limits.ts";
import { KIND_NAMES } from "../core/messages/kinds.ts";
import { SERVER_PATTERN, THREAD_PATTERN } from "../core/names.ts";
import type { Extent } from "../core/resources/resource.ts";

// The records that travel between servers and rest on disk.

export const textUpTo = (limit: number): z.ZodString =>
  z.string().refine((text) => fits(text, limit), `longer than ${limit} characters`);

export const threadName = z.string().regex(THREAD_PATTERN);
export const serverName = z.string().regex(SERVER_PATTERN);
export const sharedAddress = z
  .string()
  .regex(new RegExp(`${THREAD_PATTERN.source.slice(0, -1)}@${SERVER_PATTERN.source.slice(1)}`));

export const failure = z.object({
  code: z.custom<ErrorCode>((code) => typeof code === "string" && Object.hasOwn(EXIT_CODES, code)),
  message: z.string(),
});

const worktree = z.string().optional();
const extent: z.ZodType<Extent> = z.discriminatedUnion("shape", [
  z.object({ shape: z.enum(["file", "directory", "absent"]), worktree }),
  z.object({ shape: z.literal("glob"), pattern: z.string(), worktree }),
]);

const request = z.object({
  key: z.string(),
  spelled: z.string(),
  extent: extent.optional(),
  owner: z.string(),
  reason: z.string(),
  ttlMs: z.number(),
});

export const holding = request.extend({
  token: z.number(),
  ticket: z.number(),
  claimedAt: z.number(),
  renewedAt: z.number(),
  expiresAt: z.number(),
  pickup: z.boolean(),
  lapsed: z.boolean(),
}) satisfies z.ZodType<Holding>;

export const waiter = request.extend({
  ticket: z.number(),
  joinedAt: z.number(),
  expiresAt: z.number(),
}) satisfies z.ZodType<Waiter>;

const nudge: z.ZodType<Nudge> = z.object({
  token: z.number(),
  claimant: z.string(),
  queued: z.boolean(),
});

export const claimEvent: z.ZodType<ClaimEvent> = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["acquired", "renewed", "granted"]), holding }),
  z.object({
    type: z.literal("ended"),
    holding,
    cause: z.enum(HOLDING_ENDS),
    forced: z.object({ by: z.string(), reason: z.string() }).optional(),
  }),
  z.object({ type: z.literal("wanted"), holding, by: request, queued: z.boolean() }),
  z.object({ type: z.literal("queued"), waiter }),
  z.object({ type: z.literal("dequeued"), waiter, cause: z.enum(WAIT_ENDS) }),
]);

/** `gone`: its agent has exited, and nobody has fetched its mail since. */
export const activity = z.enum(["working", "idle", "gone"]).nullable();
export type Activity = z.infer<typeof activity>;

export const peer = z.object({
  address: z.string(),
  description: z.string(),
  activity,
  joinedAt: z.number(),
});
export type Peer = z.infer<typeof peer>;

/** Leaves room below 2^53, so that no server can exhaust the counter by raising it. */
export const crossedNumber = z
  .int()
  .min(0)
  .max(2 ** 48);

/** What a server hands to the relay. `uid` is the sender's own id for it, which drops repeats. */
export const draft = z.object({
  uid: z.string().max(64),
  kind: z.enum(KIND_NAMES),
  ref: textUpTo(LIMITS.resourceChars).nullable(),
  refKey: textUpTo(2 * LIMITS.resourceChars).nullable(),
  fields: z.record(z.string().regex(/^[a-z_]{1,16}$/), textUpTo(LIMITS.fieldChars)),
  body: textUpTo(LIMITS.bodyChars).nullable(),
  ackOf: crossedNumber.nullable(),
});
export type Draft = z.infer<typeof draft>;

export const copy = z.object({ number: crossedNumber, to: sharedAddress });
export type Copy = z.infer<typeof copy>;

/** A crossed message, with a numbered copy for each recipient. */
export const letter = draft.extend({ from: z.string(), sentAt: z.number(), copies: z.array(copy) });
export type Letter = z.infer<typeof letter>;

/**
 * News of a crossed message, for the other server that keeps a copy. It goes by the sender's id and
 * the recipient, since a message that is sent again after a store was lost gets a second number.
 */
export const receipt = z.object({
  uid: draft.shape.uid,
  thread: threadName,
  state: z.enum(["delivered", "read", "answered", "failed"]),
});
export type Receipt = z.infer<typeof receipt>;

export function changeOf<const Table extends string, Value extends z.ZodType>(
  table: Table,
  value: Value,
): z.ZodObject<{ table: z.ZodLiteral<Table>; id: z.ZodString; value: z.ZodNullable<Value> }> {
  return z.object({ table: z.literal(table), id: z.string(), value: value.nullable() });
}

export const claimChange = z.discriminatedUnion("table", [
  changeOf("holding", holding),
  changeOf("waiter", waiter),
  changeOf("nudge", nudge),
]);

/** The part of the relay's state that every server keeps a copy of. */
export const publicChange = z.discriminatedUnion("table", [
  changeOf("holding", holding),
  changeOf("waiter", waiter),
  changeOf("peer", peer),
]);
export type PublicChange = z.infer<typeof publicChange>;
