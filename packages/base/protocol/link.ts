import { z } from "zod";
import { EVICTIONS } from "../core/claims/records.ts";
import type { ClaimOutcome, HeartbeatOutcome, ReleaseOutcome } from "../core/claims/rules.ts";
import { LONGEST_CLAIM_MS, SECOND } from "../core/duration.ts";
import { LIMITS } from "../core/limits.ts";
import * as record from "./records.ts";

// The wire between a local server and the relay: JSON text frames on one WebSocket.
// Frames are numbered in each direction, and requests are answered in the order sent.

export const REQUESTS_PER_FRAME = 512;
export const FORMER_STORES = 16;
export const SECRETS_KEPT = 8;
/** The `aud` of every token that a relay issues. */
export const TOKEN_AUDIENCE = "bb-bus.relay";

/** Read before the rest of a hello, so that any two versions can say which is to be upgraded. */
export const greeting = z.object({ protocol: z.int() });

const token = z.string().max(4096);
const id = z.string().max(64);

/** What a home was last given, to show that it has the name `server` in `space`. */
export const secret = z.object({ space: id, server: id, secret: id });
export type Secret = z.infer<typeof secret>;

export const hello = greeting.extend({
  token,
  home: id,
  secrets: z.array(secret).max(SECRETS_KEPT).default([]),
  /** Asks for the name even if another home has it. */
  takeOver: z.boolean().default(false),
  /** The furthest that this server has seen the relay's state go. */
  seen: z.object({
    store: id.nullable(),
    batch: z.int().min(0),
    token: z.int().min(0),
    number: record.crossedNumber,
    /** The term that wrote `batch`, and the stores that this server has seen replaced. */
    past: z.object({ term: id, formerStores: z.array(id).max(FORMER_STORES) }).optional(),
  }),
});
export type Hello = z.infer<typeof hello>;

const thread = record.threadName;
const key = record
  .textUpTo(2 * LIMITS.resourceChars)
  .regex(/^(?:pr|task|branch|thread|store|lock):\S+$/);
const reason = record.textUpTo(LIMITS.reasonChars);
const duration = z.int().min(SECOND).max(LONGEST_CLAIM_MS);

export const linkRequest = z.discriminatedUnion("op", [
  z.object({ op: z.literal("ping") }),
  z.object({
    op: z.literal("claim"),
    thread,
    key,
    spelled: record.textUpTo(LIMITS.resourceChars),
    reason,
    ttlMs: duration,
    maxWaitMs: duration.nullable(),
  }),
  z.object({ op: z.literal("heartbeat"), thread, key }),
  z.object({ op: z.literal("release"), thread, key, forceReason: reason.nullable() }),
  z.object({ op: z.literal("lease"), key, mostWaiters: z.int().min(0).optional() }),
  z.object({
    op: z.literal("join"),
    thread,
    description: record.textUpTo(LIMITS.descriptionChars),
    activity: record.activity,
  }),
  z.object({ op: z.literal("leave"), thread, cause: z.enum(EVICTIONS) }),
  /** Takes a thread off the list of peers, and leaves it its claims. */
  z.object({ op: z.literal("unlist"), thread }),
  z.object({ op: z.literal("peers") }),
  z.object({
    op: z.literal("send"),
    thread,
    draft: record.draft,
    to: z.array(record.sharedAddress).min(1).max(LIMITS.recipients),
  }),
  /** Hands a new store a message that the old one accepted and may have lost. */
  z.object({
    op: z.literal("resend"),
    thread,
    draft: record.draft,
    copy: record.copy,
    sentAt: z.int().min(0).max(8e12),
  }),
  z.object({
    op: z.literal("receipts"),
    server: record.serverName,
    receipts: z.array(record.receipt).min(1).max(1000),
  }),
  /** The sender has stored all its mail up to this id. */
  z.object({ op: z.literal("confirm"), upTo: z.int() }),
  /** Ends a holding or wait that the sender never stored, or has since ended. */
  z.object({ op: z.literal("withdraw"), thread, key }),
  z.object({ op: z.literal("reconciled") }),
  /** The sender has stored this secret, so its last one is void. */
  z.object({ op: z.literal("roll"), secret: id }),
  /** Mail from the sender's bus itself, such as the loss of a task's lease. */
  z.object({ op: z.literal("notify"), draft: record.draft, to: record.sharedAddress }),
  /** Passes on a packet (`forwarding.ts`) and keeps nothing. The reply never waits for `to`. */
  z.object({
    op: z.literal("forward"),
    to: record.serverName,
    thread: thread.nullable(),
    body: z.string(),
  }),
]);
export type LinkRequest = z.infer<typeof linkRequest>;
export type LinkOp = LinkRequest["op"];
export type RequestOf<Op extends LinkOp> = Extract<LinkRequest, { op: Op }>;

/** A new token for a live connection. It is answered by `rotated`, outside the order of requests. */
const rotation = z.object({ token, retireOlder: z.boolean() });
export type Rotation = z.infer<typeof rotation>;

export const upFrame = z.object({
  n: z.int(),
  rotation: rotation.optional(),
  requests: z.array(linkRequest).min(1).max(REQUESTS_PER_FRAME),
});

const { holding } = record;
const waiters = z.array(record.waiter);
const standing = z.object({ holding: holding.nullable(), waiters });
const held = z.object({
  result: z.literal("held"),
  holding,
  waiters,
  takenFrom: z.string().nullable(),
});
const contended = z.object({ result: z.literal("contended"), holding, waiters });
const notHeld = z.object({
  result: z.literal("not_held"),
  holder: z.string().nullable(),
  expired: z.boolean(),
});
const grantedTo = z.array(z.string());
const offline = z.array(z.string());

const replySchemas = {
  ping: z.null(),
  claim: z.discriminatedUnion("result", [
    held,
    contended,
    standing.extend({ result: z.literal("busy") }),
    standing.extend({ result: z.literal("waiting"), waiter: record.waiter, position: z.int() }),
    z.object({
      result: z.literal("deadlock"),
      cycle: z.array(z.object({ owner: z.string(), resource: z.string() })),
    }),
    z.object({ result: z.literal("list_full") }),
  ]) satisfies z.ZodType<ClaimOutcome>,
  heartbeat: z.discriminatedUnion("result", [
    held,
    contended,
    notHeld,
  ]) satisfies z.ZodType<HeartbeatOutcome>,
  release: z.discriminatedUnion("result", [
    z.object({ result: z.literal("released"), forcedFrom: z.string().nullable(), grantedTo }),
    z.object({ result: z.literal("left"), grantedTo }),
    notHeld,
  ]) satisfies z.ZodType<ReleaseOutcome>,
  lease: standing.extend({ store: z.string(), now: z.number() }),
  join: record.peer,
  leave: z.object({ released: z.number() }),
  unlist: z.null(),
  peers: z.object({ offline }),
  send: z.object({ copies: z.array(record.copy), offline }),
  resend: z.null(),
  receipts: z.null(),
  confirm: z.null(),
  withdraw: z.null(),
  reconciled: z.null(),
  roll: z.null(),
  notify: z.null(),
  forward: z.object({ online: z.boolean() }),
} satisfies Record<LinkOp, z.ZodType>;
export type ReplyTo<Op extends LinkOp> = z.infer<(typeof replySchemas)[Op]>;
export const replies: { [Op in LinkOp]: z.ZodType<ReplyTo<Op>> } = replySchemas;

/** What the relay keeps for a server until that server has stored it. */
export const mail = z.discriminatedUnion("type", [
  z.object({ type: z.literal("letter"), letter: record.letter }),
  z.object({ type: z.literal("event"), event: record.claimEvent }),
  z.object({ type: z.literal("receipts"), from: z.string(), receipts: z.array(record.receipt) }),
]);
export type Mail = z.infer<typeof mail>;

/** Why the relay ends a connection. Only `unavailable` and `protocol` pass by themselves. */
export const farewell = z.object({
  type: z.literal("farewell"),
  cause: z.enum(["unavailable", "protocol", "token", "revoked", "name_taken", "version"]),
  message: z.string(),
  /** For a revoked server, which gets no more mail: the relay has none of its claims. */
  holdsNothing: z.boolean().optional(),
  /** With `name_taken`: what the home showed, and is to give up. */
  spentSecret: id.optional(),
});
export type Farewell = z.infer<typeof farewell>;

/** `from` is the name in the sender's token, and `thread` one that has joined there. */
const forwarded = z.object({
  type: z.literal("forwarded"),
  from: record.serverName,
  thread: thread.nullable(),
  at: z.number(),
  body: z.string(),
});
export type Forwarded = z.infer<typeof forwarded>;

/** After a hello come `welcome`, the state as `change`s, waiting `mail`, and `synced`. */
const item = z.discriminatedUnion("type", [
  z.object({ type: z.literal("reply"), value: z.unknown() }),
  z.object({ type: z.literal("refusal"), error: record.failure }),
  z.object({ type: z.literal("mail"), id: z.number(), mail }),
  z.object({ type: z.literal("change"), change: record.publicChange }),
  z.object({
    type: z.literal("welcome"),
    server: z.string(),
    /** Stands for the signing key, which all the relays and stores of one space share. */
    space: z.string(),
    store: id,
    term: id,
  }),
  z.object({ type: z.literal("synced") }),
  z.object({ type: z.literal("secret"), secret: id }),
  z.object({ type: z.literal("rotated"), refusal: z.string().nullable() }),
  forwarded,
  farewell,
]);
export type Item = z.infer<typeof item>;
export type Welcome = Extract<Item, { type: "welcome" }>;

/** `now` is the relay's clock and `batch` its last acknowledged batch, when the frame was sent. */
export const downFrame = z.object({
  n: z.int(),
  now: z.number(),
  batch: z.number(),
  items: z.array(item),
});
export type DownFrame = z.infer<typeof downFrame>;
