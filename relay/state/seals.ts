import { serverOf } from "../../packages/base/core/index.ts";
import type { RequestOf } from "../../packages/base/protocol/index.ts";
import { type MailEntry, pairOf } from "./records.ts";
import type { SharedState } from "./state.ts";
import type { Transaction } from "./transaction.ts";

// The relay cannot open a seal, but it sees which key each is for. A message that its recipient's
// server could not open is returned to the sender's, which seals it for the right key.

/** Posts a stored message to `server`, or returns it to its sender's. */
export function route(txn: Transaction, messageId: string, server: string): void {
  const returned = returnOf(txn.state, messageId, server);
  if (returned) txn.post(returned.to, returned.item);
  else txn.post(server, { type: "message", messageId });
}

/** Makes `key` that of `server`, and returns the mail for it that is sealed for any other. */
export function publishKey(txn: Transaction, server: string, key: string): void {
  const { state } = txn;
  if (state.keys.get(server)?.key === key) return;
  txn.write({ table: "key", id: server, value: { key } });
  // What is returned already came later than what waits, and must be resealed after it.
  const later = state.returnedFor(server);
  for (const entry of later) remove(txn, entry);
  for (const entry of [...state.mailboxes.get(server)]) {
    const { item } = entry;
    const returned = item.type === "message" && returnOf(state, item.messageId, server);
    if (!returned) continue;
    remove(txn, entry);
    txn.post(returned.to, returned.item);
  }
  for (const { item } of later) route(txn, item.messageId, server);
}

/** Does nothing if the key has changed once more, since the mail then has another id. */
export function reseal(txn: Transaction, sender: string, { id, seal }: RequestOf<"reseal">): void {
  const entry = txn.state.mail.get(String(id));
  if (entry?.to !== sender || entry.item.type !== "returned") return;
  const { messageId, server } = entry.item;
  const message = txn.state.message(messageId);
  if (!message.envelope) return;
  const others = message.envelope.seals.filter((one) => one.server !== server);
  const envelope = { ...message.envelope, seals: [...others, { ...seal, server }] };
  txn.write({ table: "message", id: messageId, value: { ...message, envelope } });
  passOn(txn, entry);
}

/** Sends returned mail on as it is now. If that cannot be opened, it becomes a dead letter there. */
export function passOn(txn: Transaction, entry: MailEntry): void {
  if (entry.item.type !== "returned") return;
  remove(txn, entry);
  txn.post(entry.item.server, { type: "message", messageId: entry.item.messageId });
}

/** The mail that returns a message for `server`, if it must go back and its sender is still there. */
function returnOf(
  state: SharedState,
  messageId: string,
  server: string,
): Omit<MailEntry, "id"> | undefined {
  const { from, envelope } = state.message(messageId);
  const sender = serverOf(from);
  const key = state.keys.get(server)?.key;
  if (!key || !envelope || sender === server) return undefined;
  const fits = envelope.seals.some((seal) => seal.server === server && seal.key === key);
  // A message must not pass one that has been returned.
  if (fits && state.returned.get(pairOf(sender, server)).size === 0) return undefined;
  const isKnown = state.servers.has(sender) || state.jobs.has(sender);
  if (!isKnown || state.server(sender).forgotten) return undefined;
  return { to: sender, item: { type: "returned", messageId, server, key } };
}

/** The message itself stays, as it is about to be posted again. */
function remove(txn: Transaction, { id }: MailEntry): void {
  txn.write({ table: "mail", id: String(id), value: null });
}
