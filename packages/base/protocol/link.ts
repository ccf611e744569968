import * as z from "zod";
import { taskNotice } from "../core/board/index.ts";
import { LIMITS } from "../core/index.ts";
import { crossedMessage, crossedNumber, receipt, returned } from "./crossed-mail.ts";
import { parseAs } from "./parse.ts";
import * as record from "./records.ts";

// The frames between a local server and the relay: JSON text on one WebSocket. `docs/link.md` has
// the rules by which either end may be the newer.

export const REQUESTS_PER_FRAME = 512;
/** Room for the largest call, with what a `board` request adds to it. */
export const LINK_FRAME_BYTES = 4 * LIMITS.frameBytes;
export const FORMER_STORES = 16;
export const SECRETS_KEPT = 8;

/** What this version can do, each with the words that an error uses for it. */
export const CAPABILITIES = {
  claims: "shared claims",
  peers: "joining the shared space",
  mail: "messages between servers",
  roles: "roles",
  asks: "the list of open asks",
  renewal: "invites and the renewal of tokens",
  boards: "shared boards",
  paths: "shared paths",
  history: "the history of shared claims",
  attention: "the fleet's list of what needs a person",
  branches: "claims on the branch of one repository",
  edits: "collisions between machines",
  failover: "waiting for a failover",
};
export type Capability = keyof typeof CAPABILITIES;

/** The capabilities of this version that the other end has too. */
export function agreeOn(offered: string[]): string[] {
  return Object.keys(CAPABILITIES).filter((name) => offered.includes(name));
}

export const token = z.string().max(4096);
export const id = z.string().max(64);

/** Read before the rest of a hello, so that any two versions can say which is to be upgraded. */
export const greeting = z.object({ protocol: z.int() });

/** The term that a server last followed, and its last batch that the server has heard of. */
const reached = z.object({ term: id, batch: z.int().min(0) });
export type Reached = z.infer<typeof reached>;

/** In place of a hello: asks a relay to hang up, with the failover `done`, once it has taken over. */
export const scout = greeting.extend({ successorOf: reached.optional() });

/** What a home was last given, to show that it has the name `server` in `space`. */
export const secret = z.object({ space: id, server: id, secret: id });
export type Secret = z.infer<typeof secret>;

export const hello = greeting.extend({
  capabilities: z.array(id),
  token,
  home: id,
  secrets: z.array(secret).max(SECRETS_KEPT).default([]),
  /** What its mail is to be sealed for. */
  key: record.publicKey.optional(),
  /** Asks for the name even if another home has it. */
  takeOver: z.boolean().default(false),
  /** The furthest that this server has seen the relay's state go. */
  seen: z.object({
    store: id.nullable(),
    batch: z.int().min(0),
    token: z.int().min(0),
    number: crossedNumber,
    /** The term that wrote `batch`, and the stores that this server has seen replaced. */
    past: z.object({ term: id, formerStores: z.array(id).max(FORMER_STORES) }).optional(),
  }),
});
export type Hello = z.infer<typeof hello>;

/** Each request is read by itself (`readRequest`), so that a bad one is refused alone. */
export const upFrame = z.object({
  n: z.int(),
  requests: z.array(z.unknown()).min(1).max(REQUESTS_PER_FRAME),
});

/** `now` is the relay's clock and `batch` its last acknowledged batch, when the frame was sent. */
export const downFrame = z.object({
  n: z.int(),
  now: z.number(),
  batch: z.number(),
  items: z.array(z.unknown()),
});

/** What the relay keeps for a server until that server has stored it. */
const mail = z.discriminatedUnion("type", [
  z.object({ type: z.literal("message"), message: crossedMessage }),
  returned.extend({ type: z.literal("returned") }),
  z.object({ type: z.literal("task"), notice: taskNotice }),
  z.object({ type: z.literal("lost"), owner: z.string(), key: z.string() }),
  z.object({ type: z.literal("event"), event: record.claimEvent }),
  z.object({ type: z.literal("receipts"), from: z.string(), receipts: z.array(receipt) }),
]);
export type Mail = z.infer<typeof mail>;

const welcome = z.object({
  type: z.literal("welcome"),
  /** Those of the hello that the relay has too. */
  capabilities: z.array(z.string()),
  server: z.string(),
  /** Stands for the first signing key, which all the relays and stores of one space share. */
  space: z.string(),
  store: id,
  term: id,
});
export type Welcome = z.infer<typeof welcome>;

/** Digests of edited files, sealed for one server. The relay passes them on, and keeps nothing. */
export const sealedEdits = z.object({ server: record.serverName, box: z.string().max(64 * 1024) });
export type SealedEdits = z.infer<typeof sealedEdits>;

/** Why a connection ends. Only `unavailable` and `protocol` pass by themselves. */
const closeReason = z.object({
  cause: record.oneOf(
    ["unavailable", "protocol", "token", "revoked", "name_taken", "version"],
    "unavailable",
  ),
  message: z.string(),
  /** For a revoked server, which gets no more mail: the relay has none of its claims. */
  holdsNothing: z.boolean().optional(),
  /** With `name_taken`: what the home showed, and is to give up. */
  spentSecret: id.optional(),
  /** With `unavailable`: some relay is expected to serve within seconds, or this one now does. */
  failover: z.enum(["expected", "done"]).optional().catch(undefined),
});
export type CloseReason = z.infer<typeof closeReason>;

/** The relay's last item. Its shape never changes, as it tells any version to upgrade. */
const farewell = closeReason.extend({ type: z.literal("farewell") });
export type Farewell = z.infer<typeof farewell>;

/** After a hello come `welcome`, the state as `change`s, waiting `mail`, and `synced`. */
const item = z.discriminatedUnion("type", [
  z.object({ type: z.literal("reply"), value: z.unknown() }),
  z.object({ type: z.literal("refusal"), error: record.failure }),
  z.object({ type: z.literal("mail"), id: z.int(), mail }),
  z.object({ type: z.literal("change"), change: record.publicChange }),
  z.object({ type: z.literal("synced") }),
  z.object({ type: z.literal("secret"), secret: id }),
  z.object({ type: z.literal("renew") }),
  z.object({ type: z.literal("stalled") }),
  z.object({ type: z.literal("standbys"), urls: z.array(z.string()) }),
  sealedEdits.extend({ type: z.literal("edits") }),
  welcome,
  farewell,
]);
export type Item = z.infer<typeof item>;

const ITEM_TYPES: string[] = item.options.map(({ shape }) => shape.type.value);
const TABLES: string[] = record.publicChange.options.map(({ shape }) => shape.table.value);
const outline = z.object({
  type: z.string(),
  change: z.object({ table: z.string() }).optional().catch(undefined),
});

/** An item that only a newer version can read. */
export interface UnknownItem {
  type: "unknown";
  what: string;
}

/** Throws for an item that this version knows, and that is malformed. */
export function readItem(raw: unknown): Item | UnknownItem {
  const parsed = item.safeParse(raw);
  if (parsed.success) return parsed.data;
  const { type, change } = parseAs(outline, raw, "the relay's item");
  if (type === "mail" || !ITEM_TYPES.includes(type)) return { type: "unknown", what: type };
  if (change && !TABLES.includes(change.table)) return { type: "unknown", what: change.table };
  return parseAs(item, raw, `the relay's ${type}`);
}
