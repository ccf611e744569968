import { z } from "zod";
import {
  crossedMessage,
  draft,
  packDraft,
  receipt,
} from "../../packages/base/protocol/crossed-mail.ts";
import { changeOf, claimChange, claimEvent, peer } from "../../packages/base/protocol/records.ts";

const server = z.object({
  /** The random id of the home that last connected under this name. */
  home: z.string().nullable(),
  /**
   * That home has one of these (`roll.ts`). It is empty when this store has missed some rolls, and
   * then takes the word of the first home to say that it had the name.
   */
  secrets: z.array(z.string()).optional(),
  /** Tokens issued up to this time are refused. */
  revokedAt: z.number(),
  /** Its machine is retired. The record stays to refuse its tokens. */
  forgotten: z.boolean().optional(),
});
export type ServerRecord = z.infer<typeof server>;

// Format 1 called a message a letter, and kept the fields of its content beside its addresses.
const format1Message = changeOf(
  "letter",
  crossedMessage.omit({ content: true }).extend(draft.shape),
).transform(({ id, value }) => {
  if (!value) return { table: "message", id, value } as const;
  const { from, sentAt, copies, ...said } = value;
  return { table: "message", id, value: { ...packDraft(said), from, sentAt, copies } } as const;
});
const format1MessageItem = z
  .object({ type: z.literal("letter"), letterId: z.string() })
  .transform(({ letterId }) => ({ type: "message", messageId: letterId }) as const);

/** One piece of mail for one server. Messages are stored once, however many servers get them. */
const posting = z.object({
  id: z.number(),
  to: z.string(),
  item: z.discriminatedUnion("type", [
    z.object({ type: z.literal("message"), messageId: z.string() }),
    format1MessageItem,
    z.object({ type: z.literal("event"), event: claimEvent }),
    z.object({ type: z.literal("receipts"), from: z.string(), receipts: z.array(receipt) }),
  ]),
});
export type Posting = z.infer<typeof posting>;

/** A store that replaces another grants nothing while these servers may count on old claims. */
const embargo = z.object({ awaited: z.array(z.string()), until: z.number() });
export type Embargo = z.infer<typeof embargo>;

const change = z.discriminatedUnion("table", [
  ...claimChange.options,
  changeOf("peer", peer),
  changeOf("server", server),
  changeOf("message", crossedMessage),
  format1Message,
  changeOf("posting", posting),
  changeOf("embargo", embargo),
  changeOf("term", z.object({ firstBatch: z.number() })),
  changeOf("store", z.object({ id: z.string() })),
  // Format 1 marked an old copy so. The server that showed it to be one will show it again.
  changeOf("seal", z.object({})),
]);
export type Change = z.infer<typeof change>;

const counters = z.object({ token: z.number(), number: z.number(), posting: z.number() });
export type Counters = z.infer<typeof counters>;

/** What one commit did. It holds records and not commands, so replaying it needs no rules. */
export const delta = z.object({
  at: z.number(),
  /** Added to every deadline first. See `SharedState.shift`. */
  shiftMs: z.number(),
  counters,
  changes: z.array(change),
});
export type Delta = z.infer<typeof delta>;
