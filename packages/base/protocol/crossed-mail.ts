import { z } from "zod";
import { LIMITS } from "../core/index.ts";
import { KIND_NAMES } from "../core/messages/index.ts";
import { sharedAddress, textUpTo, threadName } from "./records.ts";

// Messages between servers. The relay sees who sent one to whom, and when. All else is `content`,
// a string that it keeps and passes on unread.

/** Room for the longest message, even if JSON escapes each of its characters. */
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
});
export type Draft = z.infer<typeof draft>;

/** A draft as the relay is given it. */
export const packedDraft = z.object({ uid, content: z.string().max(CONTENT_CHARS) });
export type PackedDraft = z.infer<typeof packedDraft>;

export function packDraft({ uid, ...content }: Draft): PackedDraft {
  return { uid, content: JSON.stringify(content) };
}

export const copy = z.object({ number: crossedNumber, to: sharedAddress });
export type Copy = z.infer<typeof copy>;

/** A message that the relay has accepted, with a numbered copy for each recipient. */
export const crossedMessage = z.object({
  uid,
  content: z.string(),
  from: z.string(),
  sentAt: z.number(),
  copies: z.array(copy),
});
export type CrossedMessage = z.infer<typeof crossedMessage>;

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
