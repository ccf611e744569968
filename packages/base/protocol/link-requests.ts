import * as z from "zod";
import { BOARD_LIMITS } from "../core/board/index.ts";
import {
  type ClaimOutcome,
  EVICTIONS,
  type HeartbeatOutcome,
  type ReleaseOutcome,
  WITHDRAWALS,
} from "../core/claims/index.ts";
import { BusError, excerpt, LIMITS, LONGEST_CLAIM_MS, SECOND } from "../core/index.ts";
import { REPOSITORY, repositoryOf } from "../core/resources/index.ts";
import { boardRequests } from "./board-requests.ts";
import { copy, openAsk, receipt, seal, sealedDraft } from "./crossed-mail.ts";
import { placedEntry } from "./history-entry.ts";
import { type Capability, id, sealedEdits, token } from "./link.ts";
import { HISTORY_PAGE } from "./operations/history.ts";
import { parseAs } from "./parse.ts";
import * as record from "./records.ts";

// What a local server may ask of the relay. To add a request, add it to `table`. The compiler then
// demands its handler in `relay/link/requests.ts`.

export const MAIL_PER_REQUEST = 1_000;
export const ASKS_PER_REQUEST = 500;

interface RequestRule<Fields = object, Reply = unknown> {
  /** Without it, every relay serves the request. */
  needs?: Capability;
  fields: z.ZodType<Fields>;
  reply: z.ZodType<Reply>;
}

const nothing: z.ZodType<object> = z.object({});
const thread = record.threadName;
const key = record
  .textUpTo(2 * LIMITS.resourceChars)
  .regex(
    RegExp(
      String.raw`^(?:(?:pr|tasks?|branch|thread|store|lock):\S+|path:${REPOSITORY}:/\P{Cc}*)$`,
      "u",
    ),
  );
const extent = record.shape.optional();
const reason = record.textUpTo(LIMITS.reasonChars);
const duration = z.int().min(SECOND).max(LONGEST_CLAIM_MS);

const { holding, waiter } = record;
const names = z.array(z.string());
const waiters = z.array(waiter);
const holders = z.object({ holding: holding.nullable(), waiters });
const contended = z.object({ result: z.literal("contended"), holding, waiters });
const held = contended.extend({ result: z.literal("held"), takenFrom: z.string().nullable() });
const notHeld = z.object({
  result: z.literal("not_held"),
  holder: z.string().nullable(),
  expired: z.boolean(),
});

const table = {
  ...boardRequests,

  ping: { fields: nothing, reply: z.null() },

  /** The sender has stored this mail, so the relay may forget it. */
  confirm: { fields: z.object({ ids: z.array(z.int()).max(MAIL_PER_REQUEST) }), reply: z.null() },

  /** The sender has told its threads what they lost, and the relay what it should drop. */
  reconciled: { fields: nothing, reply: z.null() },

  /** The sender has stored this secret, so its last one is void. */
  renewSecret: { fields: z.object({ secret: id }), reply: z.null() },

  /** A new token for this connection. */
  rotate: { fields: z.object({ token, retireOlder: z.boolean() }), reply: z.null() },

  /** Asks for a token to follow the one in use, and for the relay's pin if the sender has one. */
  renew: {
    needs: "renewal",
    fields: z.object({ pinned: z.boolean() }),
    reply: z.object({ token, ca: z.string().nullable() }),
  },

  claim: {
    needs: "claims",
    fields: z.object({
      thread,
      key,
      extent,
      spelled: record.textUpTo(LIMITS.resourceChars),
      reason,
      ttlMs: duration,
      maxWaitMs: duration.nullable(),
    }),
    reply: z.discriminatedUnion("result", [
      held,
      contended,
      holders.extend({ result: z.literal("busy") }),
      holders.extend({ result: z.literal("waiting"), waiter, position: z.int() }),
      z.object({
        result: z.literal("deadlock"),
        cycle: z.array(z.object({ owner: z.string(), resource: z.string() })),
      }),
      z.object({ result: z.literal("list_full") }),
    ]) satisfies z.ZodType<ClaimOutcome>,
  },

  heartbeat: {
    needs: "claims",
    fields: z.object({ thread, key }),
    reply: z.discriminatedUnion("result", [
      held,
      contended,
      notHeld,
    ]) satisfies z.ZodType<HeartbeatOutcome>,
  },

  release: {
    needs: "claims",
    fields: z.object({ thread, key, forceReason: reason.nullable(), token: z.int().optional() }),
    reply: z.discriminatedUnion("result", [
      z.object({
        result: z.literal("released"),
        forcedFrom: z.string().nullable(),
        grantedTo: names,
      }),
      z.object({ result: z.literal("left"), grantedTo: names }),
      notHeld,
    ]) satisfies z.ZodType<ReleaseOutcome>,
  },

  lease: {
    needs: "claims",
    fields: z.object({ key, extent, mostWaiters: z.int().min(0).optional() }),
    reply: holders.extend({ store: z.string(), now: z.number() }),
  },

  /** Ends a holding or wait that the sender never stored, or has since ended. */
  withdraw: {
    needs: "claims",
    fields: z.object({
      thread,
      key,
      cause: record.oneOf(WITHDRAWALS, "withdrawn").default("withdrawn"),
    }),
    reply: z.null(),
  },

  /** Some of the entries before the place `before`, newest first. The reply's is the next, or 0 at the start. */
  history: {
    needs: "history",
    fields: z.object({
      resource: z.object({ key, extent }).optional(),
      thread: thread.or(record.sharedAddress).optional(),
      since: z.number().optional(),
      until: z.number().optional(),
      before: z.int().min(1).optional(),
      limit: z
        .int()
        .min(1)
        .max(HISTORY_PAGE + 1),
    }),
    reply: z.object({ entries: z.array(placedEntry), before: z.int(), lost: z.int() }),
  },

  join: {
    needs: "peers",
    fields: z.object({
      thread,
      description: record.textUpTo(LIMITS.descriptionChars),
      activity: record.activity,
      capabilities: z.array(record.textUpTo(64)).max(BOARD_LIMITS.listItems).default([]),
      roles: z.array(record.roleName).max(LIMITS.roles).default([]),
    }),
    reply: record.peer,
  },

  /** Takes a thread off the list of peers, and ends its claims. */
  leave: {
    fields: z.object({ thread, cause: record.oneOf(EVICTIONS, "left") }),
    reply: z.object({ released: z.number() }),
  },

  /** Takes a thread off the list of peers, and leaves it its claims. */
  unlist: { needs: "peers", fields: z.object({ thread }), reply: z.null() },

  peers: { needs: "peers", fields: nothing, reply: z.object({ servers: names, offline: names }) },

  /** Replaces what the other servers are told needs a person on this one. */
  report: {
    needs: "attention",
    fields: z.object({ findings: record.reportedFindings }),
    reply: z.null(),
  },

  /** `server` gets the item `edits`, with the sender's name, if it is connected. */
  edits: { needs: "edits", fields: sealedEdits, reply: z.null() },

  send: {
    needs: "mail",
    fields: sealedDraft.extend({
      thread,
      to: z.array(record.sharedAddress).min(1).max(LIMITS.recipients),
      /** Refuses a recipient that lacks this role, has gone or is offline. */
      role: record.roleName.optional(),
    }),
    reply: z.object({ copies: z.array(copy), offline: names }),
  },

  /** Hands a new store a message that the old one accepted and may have lost. */
  resend: {
    needs: "mail",
    fields: sealedDraft.extend({ thread, copy, sentAt: z.int().min(0).max(8e12) }),
    reply: z.null(),
  },

  /** The crossed asks that are open. With `thread`, only those that it sent or was sent. */
  asks: {
    needs: "asks",
    fields: z.object({ olderThanMs: z.number().min(0), thread: thread.nullable() }),
    reply: z.object({ asks: z.array(openAsk) }),
  },

  /** The sender's part of that list. The `first` piece replaces what the relay had. */
  restateAsks: {
    needs: "asks",
    fields: z.object({ asks: z.array(openAsk).max(ASKS_PER_REQUEST), first: z.boolean() }),
    reply: z.null(),
  },

  /** Answers the `returned` mail with this id. */
  reseal: { needs: "mail", fields: z.object({ id: z.int(), seal }), reply: z.null() },

  receipts: {
    needs: "mail",
    fields: z.object({
      server: record.serverName,
      receipts: z.array(receipt).min(1).max(MAIL_PER_REQUEST),
    }),
    reply: z.null(),
  },
} satisfies Record<string, RequestRule>;

export type LinkOp = keyof typeof table;
export type BoardOp = keyof typeof boardRequests;
type FieldsOf<Op extends LinkOp> = z.infer<(typeof table)[Op]["fields"]>;
export type ReplyTo<Op extends LinkOp> = z.infer<(typeof table)[Op]["reply"]>;
export type RequestOf<Op extends LinkOp> = { [One in Op]: { op: One } & FieldsOf<One> }[Op];
export type LinkRequest = RequestOf<LinkOp>;

export const LINK_REQUESTS: { [Op in LinkOp]: RequestRule<FieldsOf<Op>, ReplyTo<Op>> } = table;

/** What the relay must support. One that cannot read a key would grant it beside those it overlaps. */
export function capabilityFor(request: { op: LinkOp; key?: unknown }): Capability | undefined {
  const key = request.op === "claim" || request.op === "lease" ? String(request.key) : "";
  if (key.startsWith("branch:") && repositoryOf(key)) return "branches";
  if (key.startsWith("path:")) return "paths";
  return LINK_REQUESTS[request.op].needs;
}

const named = z.object({ op: z.string() });

/** Throws what the relay refuses an unknown or malformed request with. */
export function readRequest(raw: unknown): LinkRequest {
  const { op } = parseAs(named, raw, "the request");
  if (isLinkOp(op)) return readAs(op, raw);
  throw new BusError("unsupported", `the relay has no request ${excerpt(op)}: upgrade the relay`);
}

export function isOfBoards(request: LinkRequest): request is RequestOf<BoardOp> {
  return Object.hasOwn(boardRequests, request.op);
}

function isLinkOp(op: string): op is LinkOp {
  return Object.hasOwn(table, op);
}

function readAs<Op extends LinkOp>(op: Op, raw: unknown): RequestOf<Op> {
  return { op, ...parseAs(LINK_REQUESTS[op].fields, raw, `the ${op} request`) };
}
