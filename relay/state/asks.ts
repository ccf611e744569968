import { isJob, LIMITS, serverOf } from "../../packages/base/core/index.ts";
import { KIND_NAMES, KINDS } from "../../packages/base/core/messages/index.ts";
import type {
  CrossedMessage,
  OpenAsk,
  Receipt,
  RequestOf,
} from "../../packages/base/protocol/index.ts";
import { askId, destinationOf, keeperOf } from "./records.ts";
import type { SharedState } from "./state.ts";
import type { Transaction } from "./transaction.ts";

// The relay sees each crossed message's kind and its receipts, so it can list the asks that are open.
// The servers' own copies are what counts: each restates its part of the list when it connects.

export function openAsks(txn: Transaction, message: CrossedMessage): void {
  const { uid, from, sentAt, envelope, copies } = message;
  const kind = KIND_NAMES.find((name) => name === envelope?.kind);
  if (!envelope || !kind || !KINDS[kind].needsAck) return;
  const news = { deliveredAt: null, readAt: null, failed: false };
  for (const { number, to } of copies) {
    add(txn, { uid, number, kind, ref: envelope.ref, from, to, sentAt, ...news });
  }
}

/** Follows the receipts that the server `from` has for the server `other`. */
export function followReceipts(
  txn: Transaction,
  from: string,
  other: string,
  receipts: Receipt[],
): void {
  const asks = txn.state.table("ask");
  for (const { uid, thread, state } of receipts) {
    const received = askId(other, uid, `${thread}@${from}`);
    // Only the recipient's server knows of a delivery. Either side may close an ask.
    if (state === "answered") {
      remove(txn, received);
      remove(txn, askId(from, uid, `${thread}@${other}`));
    }
    const ask = asks.get(received);
    const value = ask && advanced(ask, state, txn.now);
    if (value) txn.write({ table: "ask", id: received, value });
  }
}

export function restateAsks(
  txn: Transaction,
  server: string,
  { asks, first }: RequestOf<"restateAsks">,
): void {
  const { state } = txn;
  for (const id of first ? [...state.asksByKeeper.get(server)] : []) {
    if (!isOnItsWay(state, id, server)) remove(txn, id);
  }
  for (const ask of asks) if (keeperOf(ask) === server) add(txn, ask);
  // It made its list before it had stored these.
  for (const { item } of asks.length > 0 ? state.mailboxes.get(server) : []) {
    if (item.type === "receipts") followReceipts(txn, item.from, server, item.receipts);
  }
}

/** For a server that is retired, and will restate nothing. */
export function forgetAsks(txn: Transaction, server: string): void {
  for (const id of [...txn.state.asksByKeeper.get(server)]) remove(txn, id);
}

/** Oldest first, and one more than a list has. With `party`, only those that it sent or was sent. */
export function listAsks(state: SharedState, sentBy: number, party: string | null): OpenAsk[] {
  return [...state.table("ask").values()]
    .filter(({ from, to, sentAt }) => sentAt <= sentBy && [null, from, to].includes(party))
    .sort((a, b) => a.sentAt - b.sentAt || a.number - b.number)
    .slice(0, LIMITS.listRows + 1);
}

function advanced(ask: OpenAsk, state: string, now: number): OpenAsk | undefined {
  const deliveredAt = ask.deliveredAt ?? now;
  if (state === "delivered") return { ...ask, deliveredAt };
  if (state === "read") return { ...ask, deliveredAt, readAt: ask.readAt ?? now };
  return state === "failed" ? { ...ask, failed: true } : undefined;
}

/** Whether it is a job's ask that `server` has yet to store, and so could not have listed. */
function isOnItsWay(state: SharedState, id: string, server: string): boolean {
  const ask = state.table("ask").get(id);
  if (!ask || !isJob(serverOf(ask.from))) return false;
  const mail = [...state.mailByMessage.get(`${serverOf(ask.from)} ${ask.uid}`)];
  return mail.some((entry) => destinationOf(entry) === server);
}

/** A message is never refused for the list's sake: past the limit, the oldest ask is left out. */
function add(txn: Transaction, ask: OpenAsk): void {
  // The handoff of a shared task between two threads of one server has no receipts.
  if (serverOf(ask.from) === serverOf(ask.to)) return;
  txn.write({ table: "ask", id: askId(serverOf(ask.from), ask.uid, ask.to), value: ask });
  const kept = txn.state.asksByKeeper.get(keeperOf(ask));
  if (kept.size <= LIMITS.openAsksPerServer) return;
  const [oldest = ""] = kept;
  remove(txn, oldest);
}

function remove(txn: Transaction, id: string): void {
  if (txn.state.table("ask").has(id)) txn.write({ table: "ask", id, value: null });
}
