import * as z from "zod";
import { MOST_NAMED, reportedFinding } from "../core/attention/index.ts";
import {
  type ClaimEvent,
  HOLDING_ENDS,
  type Holding,
  WAIT_ENDS,
  type Waiter,
  type Wanted,
} from "../core/claims/index.ts";
import {
  type ErrorCode,
  EXIT_CODES,
  fits,
  ROLE_PATTERN,
  SERVER_PATTERN,
  THREAD_PATTERN,
} from "../core/index.ts";
import type { Extent } from "../core/resources/index.ts";

// The records that travel between servers and rest on disk.

export const textUpTo = (limit: number): z.ZodString =>
  z.string().refine((text) => fits(text, limit), `longer than ${limit} characters`);

export const threadName = z.string().regex(THREAD_PATTERN);
export const roleName = z.string().regex(ROLE_PATTERN);
export const serverName = z.string().regex(SERVER_PATTERN);
/** The public half of a server's sealing key: X25519, in base64url. */
export const publicKey = z.string().regex(/^[\w-]{43}$/);
export const serverKey = z.object({ key: publicKey });
export const sharedAddress = z
  .string()
  .regex(new RegExp(`${THREAD_PATTERN.source.slice(0, -1)}@${SERVER_PATTERN.source.slice(1)}`));

/** One of `known`. A word that only a newer version has is read as `otherwise`. */
export function oneOf<const Word extends string>(
  known: readonly Word[],
  otherwise: NoInfer<Word>,
): z.ZodType<Word> {
  return z.string().transform((said) => known.find((word) => word === said) ?? otherwise);
}

const isErrorCode = (code: string): code is ErrorCode => Object.hasOwn(EXIT_CODES, code);

export const failure = z.object({
  code: oneOf(Object.keys(EXIT_CODES).filter(isErrorCode), "internal"),
  message: z.string(),
  details: z.record(z.string(), z.unknown()).optional(),
});

const literal = z.object({ shape: z.enum(["file", "directory", "absent"]) });
const glob = z.object({ shape: z.literal("glob"), pattern: z.string() });
export const shape = z.discriminatedUnion("shape", [literal, glob]);

const onThisServer = {
  worktree: z.string().optional(),
  counterpart: z.lazy(() => z.object({ key: z.string(), extent })).optional(),
};
export const extent: z.ZodType<Extent> = z.discriminatedUnion("shape", [
  literal.extend(onThisServer),
  glob.extend(onThisServer),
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

export const wanted: z.ZodType<Wanted> = z.object({
  token: z.number(),
  claimant: z.string(),
  queued: z.boolean(),
});

export const force = z.object({ by: z.string(), reason: z.string() });

export const claimEvent: z.ZodType<ClaimEvent> = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["acquired", "renewed", "granted"]), holding }),
  z.object({
    type: z.literal("ended"),
    holding,
    cause: oneOf(HOLDING_ENDS, "vanished"),
    forced: force.optional(),
  }),
  z.object({ type: z.literal("wanted"), holding, by: request, queued: z.boolean() }),
  z.object({ type: z.literal("queued"), waiter }),
  z.object({ type: z.literal("dequeued"), waiter, cause: oneOf(WAIT_ENDS, "vanished") }),
]);

/**
 * `waiting`: on its user, in mid-turn. `gone`: its agent has exited, and nobody has fetched its mail
 * since. Null: not known.
 */
export const activity = z.enum(["working", "waiting", "idle", "gone"]).nullable().catch(null);
export type Activity = z.infer<typeof activity>;

export const peer = z.object({
  address: z.string(),
  description: z.string(),
  activity,
  capabilities: z.array(z.string()).default([]),
  roles: z.array(z.string()).default([]),
  joinedAt: z.number(),
});
export type Peer = z.infer<typeof peer>;

/** Where the log of a shared project stands. */
export const boardHead = z.object({
  /** Such as `AG@home`. */
  project: z.string(),
  /** Random, and the project's for life. */
  origin: z.string(),
  /** Names the log. It changes with each upload, and with the store. */
  epoch: z.string(),
  seq: z.number(),
  /** The last entry of the upload. A copy that has not reached it lacks part of the project. */
  uploaded: z.number(),
  /** Counts the verbs that have changed the project, across epochs. */
  version: z.number(),
  /** The server that is making it local, or has. Its log has ended. */
  takenBy: z.string().nullable(),
  /** Only this tombstone is left of it. */
  dropped: z.boolean(),
});
export type BoardHead = z.infer<typeof boardHead>;

/** The relay only passes these on, so it takes a kind or a cause that it does not know. */
export const reportedFindings = z
  .array(reportedFinding.extend({ kind: textUpTo(32), cause: textUpTo(32).nullable() }))
  .max(2 * MOST_NAMED);

/** What needs a person on one server. The relay adds whether it is offline, and how much mail waits. */
export const serverReport = z.object({
  findings: reportedFindings,
  offline: z.object({ since: z.number(), mail: z.int() }).nullable(),
});
export type ServerReport = z.infer<typeof serverReport>;

export function changeOf<const Table extends string, Value extends z.ZodType>(
  table: Table,
  value: Value,
): z.ZodObject<{ table: z.ZodLiteral<Table>; id: z.ZodString; value: z.ZodNullable<Value> }> {
  return z.object({ table: z.literal(table), id: z.string(), value: value.nullable() });
}

export const claimChange = z.discriminatedUnion("table", [
  changeOf("holding", holding),
  changeOf("waiter", waiter),
  changeOf("wanted", wanted),
]);

/** How a holding or a wait ended. `number` is its token or its ticket. */
const claimEnd = z.object({ number: z.number(), cause: z.string(), forced: force.optional() });
export type ClaimEnd = z.infer<typeof claimEnd>;
/** The ends that a change stands for. One that is not listed was a release. */
const ends = { ends: z.array(claimEnd).optional() };

/** The part of the relay's state that every server keeps a copy of. */
export const publicChange = z.discriminatedUnion("table", [
  changeOf("holding", holding).extend(ends),
  changeOf("waiter", waiter).extend(ends),
  changeOf("peer", peer),
  changeOf("key", serverKey),
  changeOf("head", boardHead),
  changeOf("report", serverReport),
]);
export type PublicChange = z.infer<typeof publicChange>;
export type PublicClaimChange = Extract<PublicChange, { table: "holding" | "waiter" }>;

export function isClaimChange(change: PublicChange): change is PublicClaimChange {
  return change.table === "holding" || change.table === "waiter";
}
