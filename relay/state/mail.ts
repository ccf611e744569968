import {
  BusError,
  isJob,
  LIMITS,
  pastLimit,
  serverOf,
  threadOf,
} from "../../packages/base/core/index.ts";
import type {
  Copy,
  CrossedMessage,
  Receipt,
  RequestOf,
  SealedDraft,
} from "../../packages/base/protocol/index.ts";
import { followReceipts, openAsks } from "./asks.ts";
import { destinationOf, type MailEntry } from "./records.ts";
import { passOn, route } from "./seals.ts";
import type { SharedState } from "./state.ts";
import type { Transaction } from "./transaction.ts";

/** A server with this much mail waiting may add no more. Other servers alone cannot reach it. */
export const UNCONFIRMED_MAIL = 50_000;
/** Enough for each message that may be waiting to be delivered, read and answered. */
const RECEIPTS_WAITING = 3 * LIMITS.undeliveredPerServer;
/** For servers that the relay does not know yet, as after the loss of its store and directory. */
const SPARE_MAILBOXES = 16;

type Addressed = SealedDraft & { to: string[] };

/** Sends a message to threads that have joined. One for a role must find its thread live. */
export function send(
  txn: Transaction,
  from: string,
  addressed: RequestOf<"send">,
  offline: string[],
): Copy[] {
  const { state } = txn;
  const { role } = addressed;
  if (!state.messages.has(`${serverOf(from)} ${addressed.uid}`)) {
    const stranger = addressed.to.find((address) => !state.peers.has(address));
    if (stranger !== undefined) {
      const absent = `${stranger} is not in the shared space`;
      throw new BusError("unknown_address", `${absent}, so nothing was sent`);
    }
    if (role !== undefined) for (const to of addressed.to) requireLive(state, to, role, offline);
    requireRoomForMail(txn, from, addressed.to);
  }
  return accept(txn, from, addressed);
}

function requireLive(state: SharedState, to: string, role: string, offline: string[]): void {
  const { roles, activity } = state.peers.get(to) ?? {};
  if (roles?.includes(role) && activity !== "gone" && !offline.includes(serverOf(to))) return;
  throw new BusError("unknown_address", `${to} is not a live thread with the role ${role}`);
}

export function requireRoomForMail(txn: Transaction, from: string, to: string[]): void {
  requireMailConfirmed(txn, serverOf(from));
  const servers = [...new Set(to)].map(serverOf);
  for (const server of new Set(servers)) {
    requireRoom(txn.state, server, servers.filter((other) => other === server).length);
  }
}

/**
 * Numbers a message and posts it to its recipients' servers and to the sender's own. The sender's
 * copy is how it learns of a send whose reply was lost, and until it confirms that copy the message
 * stays here to recognise a repeat.
 */
export function accept(txn: Transaction, from: string, addressed: Addressed): Copy[] {
  const { uid, content, envelope, to } = addressed;
  const { state } = txn;
  const messageId = `${serverOf(from)} ${uid}`;
  const repeat = state.messages.get(messageId);
  if (repeat) return repeat.copies;
  const copies = [...new Set(to)].map((address) => ({ number: ++state.lastNumber, to: address }));
  const message = { uid, content, envelope, from, sentAt: txn.now, copies };
  post(txn, messageId, message, [...to.map(serverOf), serverOf(from)]);
  openAsks(txn, message);
  return copies;
}

/** The recipient may not have joined again yet, and drops the message if it has it already. */
export function resend(txn: Transaction, from: string, request: RequestOf<"resend">): void {
  const { uid, content, envelope, copy, sentAt } = request;
  const { messages, mailByMessage } = txn.state;
  const firstId = `${serverOf(from)} ${uid}`;
  const messageId = `${firstId} ${copy.number}`;
  // A restored store may still have it from its first sending.
  const isWaiting = [...mailByMessage.get(firstId)].map(destinationOf).includes(serverOf(copy.to));
  if (isWaiting || messages.has(messageId)) return;
  requireMailbox(txn.state, serverOf(copy.to));
  requireRoom(txn.state, serverOf(copy.to), 1);
  const message = { uid, content, envelope, from, sentAt, copies: [copy] };
  post(txn, messageId, message, [serverOf(copy.to)]);
}

export function postReceipts(txn: Transaction, from: string, request: RequestOf<"receipts">): void {
  const { server, receipts } = request;
  // Neither a job nor a retired server reads mail, but an ask that concerns one may still be listed.
  const readsNoMail = isJob(server) || txn.state.server(server).forgotten;
  if (readsNoMail) return followReceipts(txn, from, server, receipts);
  requireMailbox(txn.state, server);
  if ((txn.state.receiptsWaiting.get(server) ?? 0) + receipts.length > RECEIPTS_WAITING) {
    throw pastLimit(`the mail waiting for ${server}`, RECEIPTS_WAITING, "receipts");
  }
  followReceipts(txn, from, server, receipts);
  txn.post(server, { type: "receipts", from, receipts });
}

/** Forgets the mail that `server` has stored. */
export function confirm(txn: Transaction, server: string, ids: number[]): void {
  for (const id of ids) {
    const entry = txn.state.mail.get(String(id));
    if (entry?.to === server) settle(txn, entry);
  }
}

export function emptyMailbox(txn: Transaction, server: string): void {
  for (const entry of txn.state.mailboxes.get(server)) settle(txn, entry);
}

/** Drops the messages that wait for `server`, and tells their senders that they failed. */
export function failMail(txn: Transaction, server: string): void {
  const { mailboxes, messages } = txn.state;
  for (const entry of [...mailboxes.get(server), ...txn.state.returnedFor(server)]) {
    const message = "messageId" in entry.item ? messages.get(entry.item.messageId) : undefined;
    if (!message || serverOf(message.from) === server) continue;
    discard(txn, entry);
    const sender = serverOf(message.from);
    if (txn.state.server(sender).forgotten || isJob(sender)) continue;
    const receipts = message.copies
      .filter(({ to }) => serverOf(to) === server)
      .map(({ to }): Receipt => ({ uid: message.uid, thread: threadOf(to), state: "failed" }));
    followReceipts(txn, server, sender, receipts);
    txn.post(sender, { type: "receipts", from: server, receipts });
  }
}

/** Mail that was returned and not resealed must not vanish with its sender's word. */
function settle(txn: Transaction, entry: MailEntry): void {
  if (entry.item.type === "returned") passOn(txn, entry);
  else discard(txn, entry);
}

/** A message goes with the last of the mail that refers to it. */
function discard(txn: Transaction, { id, item }: MailEntry): void {
  txn.write({ table: "mail", id: String(id), value: null });
  if ("messageId" in item && txn.state.mailByMessage.get(item.messageId).size === 0) {
    txn.write({ table: "message", id: item.messageId, value: null });
  }
}

function post(txn: Transaction, id: string, message: CrossedMessage, servers: string[]): void {
  txn.write({ table: "message", id, value: message });
  for (const server of new Set(servers)) route(txn, id, server);
}

/** Each send, and each claim that ends, leaves mail for its own server. */
export function requireMailConfirmed({ state }: Transaction, server: string): void {
  if (state.mailboxes.get(server).size >= UNCONFIRMED_MAIL) {
    throw pastLimit(`the mail that ${server} has yet to store`, UNCONFIRMED_MAIL, "items");
  }
}

function requireMailbox({ servers, mailboxes }: SharedState, server: string): void {
  if (isJob(server))
    throw new BusError("unknown_address", `${server} is a job, which reads no mail`);
  const record = servers.get(server);
  if (record ? !record.forgotten : mailboxes.get(server).size > 0) return;
  const strangers = [...mailboxes.keys()].filter((name) => !servers.has(name) && !isJob(name));
  if (record || strangers.length >= SPARE_MAILBOXES) {
    throw new BusError("unknown_address", `${server} is not a server that this relay knows`);
  }
}

function requireRoom({ undelivered }: SharedState, server: string, more: number): void {
  const limit = LIMITS.undeliveredPerServer;
  if ((undelivered.get(server) ?? 0) + more <= limit) return;
  throw pastLimit(`the mail waiting for ${server}`, limit, "undelivered messages");
}
