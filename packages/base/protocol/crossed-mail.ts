import * as z from "zod";
import { LIMITS } from "../core/index.ts";
import { KIND_NAMES } from "../core/messages/index.ts";
import {
  oneOf,
  publicKey,
  roleName,
  serverName,
  sharedAddress,
  textUpTo,
  threadName,
} from "./records.ts";

// Messages between servers. The relay sees their addresses, their time and their envelope. All else
// is in `content`, which is sealed.

/** Room for the longest message in base64, even if JSON escapes each of its characters. */
export const CONTENT_CHARS = 96 * 1024;

/** Leaves room below 2^53, so that no server can exhaust the counter by raising it. */
export const crossedNumber = z
  .int()
  .min(0)
  .max(2 ** 48);

/** The sender's own id for a message, by which a repeat is recognised. */
const uid = z.string().max(64);

/** A message as its server composed it. */
export const draft = z.object({
  uid,
  kind: z.enum(KIND_NAMES),
  ref: textUpTo(LIMITS.resourceChars).nullable(),
  refKey: textUpTo(2 * LIMITS.resourceChars).nullable(),
  fields: z.record(z.string().regex(/^\w{1,32}$/), textUpTo(LIMITS.fieldChars)),
  body: textUpTo(LIMITS.bodyChars).nullable(),
  ackOf: crossedNumber.nullable(),
  role: roleName.optional(),
});
export type Draft = z.infer<typeof draft>;

/** Lets the server with the public key `key` open a message. */
export const seal = z.object({ server: serverName, key: publicKey, box: z.string().max(256) });
export type Seal = z.infer<typeof seal>;

const envelope = z.object({
  kind: z.string().max(32),
  /** The message's ref, if that is a resource and no path. */
  ref: textUpTo(LIMITS.resourceChars).nullable(),
  /** The public key of the sender's server. */
  key: publicKey,
  /** One for each recipient's server, and one for the sender's own copy. */
  seals: z.array(seal).max(2 * LIMITS.recipients),
});

/** A draft as the relay is given it. */
export const sealedDraft = z.object({ uid, content: z.string().max(CONTENT_CHARS), envelope });
export type SealedDraft = z.infer<typeof sealedDraft>;

export const copy = z.object({ number: crossedNumber, to: sharedAddress });
export type Copy = z.infer<typeof copy>;

/** A message that the relay has accepted, with a numbered copy for each recipient. */
export const crossedMessage = z.object({
  uid,
  content: z.string(),
  /** Mail that was waiting in a store of format 1 has none, and its content is in the clear. */
  envelope: envelope.optional(),
  from: z.string(),
  sentAt: z.number(),
  copies: z.array(copy),
});
export type CrossedMessage = z.infer<typeof crossedMessage>;

/** The sender's own message, which has no seal for `key`, the one that `server` has now. */
export const returned = z.object({
  id: z.int(),
  message: crossedMessage,
  server: serverName,
  key: publicKey,
});
export type Returned = z.infer<typeof returned>;

/** Any that can be written as a date. */
const moment = z.number().min(0).max(8e12);

/** A crossed message that awaits its ack, as far as the relay may know of it. */
export const openAsk = z.object({
  uid,
  number: crossedNumber,
  kind: oneOf(KIND_NAMES, "question"),
  ref: envelope.shape.ref,
  from: sharedAddress,
  to: sharedAddress,
  sentAt: moment,
  deliveredAt: moment.nullable(),
  readAt: moment.nullable(),
  failed: z.boolean(),
});
export type OpenAsk = z.infer<typeof openAsk>;

/** The states that this version reports. A newer server may report others. */
export const receiptState = z.enum(["delivered", "read", "answered", "failed"]);
export type ReceiptState = z.infer<typeof receiptState>;

/**
 * News of a crossed message, for the other server that keeps a copy. It goes by the sender's id and
 * the recipient, since a message that is sent again after a store was lost gets a second number.
 */
export const receipt = z.object({
  uid,
  thread: threadName,
  state: z.string().max(32),
  /** With `failed`: the recipient's server could not read the content. */
  unreadable: z.boolean().optional(),
});
export type Receipt = z.infer<typeof receipt>;
