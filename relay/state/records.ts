import * as z from "zod";
import { taskNotice } from "../../packages/base/core/board/index.ts";
import { isJob, jobInviteOf, serverOf } from "../../packages/base/core/index.ts";
import {
  boardHead,
  changeOf,
  claimChange,
  claimEvent,
  crossedMessage,
  type OpenAsk,
  openAsk,
  peer,
  receipt,
  serverKey,
  serverReport,
} from "../../packages/base/protocol/index.ts";
import { boardUpdate, keptAnswer, sharedProject } from "./board-records.ts";
import { historyUpdate } from "./claim-history.ts";

const server = z.object({
  /** The random id of the home that last connected under this name. */
  home: z.string().nullable(),
  /**
   * That home has one of these (`auth/secrets.ts`). It is empty when this store may have missed a
   * renewal, and then the first home to say that it had the name is believed.
   */
  secrets: z.array(z.string()).optional(),
  /** When the newest token that the name has been used with was issued. It spends an invite. */
  admittedAt: z.number().optional(),
  /** Tokens issued up to this time are refused. */
  revokedAt: z.number(),
  /** Its machine is retired. The record stays to refuse its tokens. */
  forgotten: z.boolean().optional(),
});

/** One piece of mail for one server. A message is stored once, however many servers get it. */
export const mailEntry = z.object({
  id: z.number(),
  to: z.string(),
  item: z.discriminatedUnion("type", [
    z.object({ type: z.literal("message"), messageId: z.string() }),
    /** Back with its sender, to be sealed for the key that `server` has now. */
    z.object({
      type: z.literal("returned"),
      messageId: z.string(),
      server: z.string(),
      key: z.string(),
    }),
    z.object({ type: z.literal("task"), notice: taskNotice }),
    z.object({ type: z.literal("lost"), owner: z.string(), key: z.string() }),
    z.object({ type: z.literal("event"), event: claimEvent }),
    z.object({ type: z.literal("receipts"), from: z.string(), receipts: z.array(receipt) }),
  ]),
});
export type MailEntry = z.infer<typeof mailEntry>;
export type ReturnedEntry = MailEntry & { item: { type: "returned" } };

export function pairOf(sender: string, server: string): string {
  return `${sender} ${server}`;
}

/** The server that mail is for in the end, though it may be with its sender for now. */
export function destinationOf({ to, item }: MailEntry): string {
  return item.type === "returned" ? item.server : to;
}

export function askId(sendingServer: string, uid: string, to: string): string {
  return `${sendingServer} ${to} ${uid}`;
}

/** The server whose copy says whether an ask is open: its sender's, unless that is a job, which keeps none. */
export function keeperOf({ from, to }: OpenAsk): string {
  return serverOf(isJob(serverOf(from)) ? to : from);
}

/** A store that replaces another grants nothing while these servers may count on old claims. */
export const gracePeriod = z.object({ awaited: z.array(z.string()), until: z.number() });

/**
 * The relay's tables, besides those of claims, their history and the boards. To add one, add a line: it is then journalled, saved
 * in snapshots, and read with `state.table(name)`. A table comes after any that it refers to.
 */
const tables = [
  changeOf("peer", peer),
  changeOf("server", server),
  // The jobs that are connected, or may come back. See `term/jobs.ts`.
  changeOf("job", z.object({})),
  changeOf("key", serverKey),
  changeOf("report", serverReport),
  changeOf("message", crossedMessage),
  changeOf("mail", mailEntry),
  changeOf("ask", openAsk),
  changeOf("term", z.object({ firstBatch: z.number() })),
  // A signing key, encrypted, under the id of the one that it replaces (`auth/keyring.ts`).
  changeOf("successor", z.string()),
  changeOf("project", sharedProject),
  // By project and origin: the last head of one that was made local again.
  changeOf("tombstone", boardHead),
  changeOf("answer", keptAnswer),
  // These have at most one row, whose id is "".
  changeOf("grace", gracePeriod),
  changeOf("store", z.object({ id: z.string() })),
] as const;
export const TABLE_NAMES = tables.map(({ shape }) => shape.table.value);
export type TableName = (typeof TABLE_NAMES)[number];

export const change = z.discriminatedUnion("table", [
  ...claimChange.options,
  ...tables,
  changeOf("board", boardUpdate),
  z.object({ table: z.literal("history"), id: z.literal(""), value: historyUpdate }),
]);
export type Change = z.infer<typeof change>;
export type RecordOf<Name extends TableName> = NonNullable<
  Extract<Change, { table: Name }>["value"]
>;

/** What one commit did. It holds records and not commands, so replaying it needs no rules. */
export const delta = z.object({
  at: z.number(),
  /** Added to every deadline first. See `SharedState.shift`. */
  shiftMs: z.number(),
  /** The last fencing token, message number and mail id that were given. */
  counters: z.object({ token: z.number(), number: z.number(), mail: z.number() }),
  changes: z.array(change),
});
export type Delta = z.infer<typeof delta>;

// When another home takes over a server's name, the threads of the former home may still count on
// their claims, and may have namesakes on the new one. So those claims pass to `THREAD@SERVER~ID`,
// an owner that no token can name, until they expire.

const FORMER = "~";

export function asFormerOwner(owner: string, now: number): string {
  return `${owner}${FORMER}${now.toString(36)}`;
}

/** Whether `owner` is a thread of a former home, or with `address`, the one that had that address. */
export function isFormerOwner(owner: string, address?: string): boolean {
  return address === undefined ? owner.includes(FORMER) : owner.startsWith(`${address}${FORMER}`);
}

/** The name in the token of `owner`'s home, whether or not that home still has the name. */
export function tokenNameOf(owner: string): string {
  const name = serverOf(owner).split(FORMER, 1).join();
  return isJob(name) ? jobInviteOf(name) : name;
}
