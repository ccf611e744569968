import {
  isRemote,
  quoteLines,
  serverOf,
  threadOf,
  timestamp,
} from "../../packages/base/core/index.ts";
import {
  ackCommand,
  type Delivery,
  fieldsOf,
  type Kind,
  label,
  type MessageNumber,
  pairs,
  parseMessageNumber,
} from "../../packages/base/core/messages/index.ts";
import type { MessageRow, MessageState, ReceiptState } from "../../packages/base/protocol/index.ts";

/** A row of the `messages` table. */
export interface Message {
  id: number;
  seq: number | null;
  xn: number | null;
  server: string | null;
  uid: string | null;
  kind: Kind;
  delivery: Delivery;
  sender: string;
  recipient: string;
  ref: string | null;
  ref_key: string | null;
  fields: string;
  body: string | null;
  ack_required: 0 | 1;
  ack_of: string | null;
  created_at: number;
  delivered_at: number | null;
  read_at: number | null;
  answered_at: number | null;
  failed_at: number | null;
  /** What the other server has yet to be told of this crossed message. */
  receipt_due: ReceiptState | null;
  /** How often the host failed to take this crossed message, and why it last did. */
  attempts: number;
  last_error: string | null;
  /** Who an ack goes to, for a notice that somebody wants a claim. */
  reply_to: string | null;
  /** The role that it was sent to, for which its recipient was chosen. */
  role: string | null;
}

/** A query that names the index `messages_waiting` must have this condition. */
export const WAITING = "delivered_at IS NULL AND failed_at IS NULL";

export function numberOf({ seq, xn }: Message): MessageNumber {
  return seq ?? `x${xn ?? 0}`;
}

/** Its sender's server passes such an ask on if it fails, so it is no dead letter. */
export function isAskToRole({ role, ack_required }: Message): boolean {
  return role !== null && ack_required === 1;
}

export function stateOf(message: Message): MessageState {
  if (message.answered_at !== null) return "answered";
  if (message.read_at !== null) return "read";
  if (message.delivered_at !== null) return "delivered";
  return message.failed_at === null ? "stored" : "failed";
}

function ackOf(message: Message): MessageNumber | null {
  return message.ack_of === null ? null : parseMessageNumber(message.ack_of);
}

export function toRow(message: Message): MessageRow {
  const { server, delivered_at, read_at } = message;
  const inFull = (address: string): string =>
    server === null || isRemote(address) ? address : `${address}@${server}`;
  return {
    seq: numberOf(message),
    kind: message.kind,
    from_thread: inFull(message.sender),
    to_addr: inFull(message.recipient),
    ref: message.ref,
    ref_key: message.ref_key,
    fields: message.fields,
    body: message.body,
    ack_required: message.ack_required,
    ack_of: ackOf(message),
    created_ts: timestamp(message.created_at),
    delivered_ts: delivered_at === null ? null : timestamp(delivered_at),
    read_ts: read_at === null ? null : timestamp(read_at),
    state: stateOf(message),
    ...(message.role !== null && { role: message.role }),
    ...(server !== null && {
      shared: true,
      outgoing: isRemote(message.recipient),
      relay_id: message.xn,
      from_server: serverOf(inFull(message.sender)),
      to_thread: threadOf(message.recipient),
      to_server: serverOf(inFull(message.recipient)),
      attempts: message.attempts,
      last_error: message.last_error,
    }),
  };
}

/** The message as its recipient sees it. `program` is how the recipient runs the bus. */
export function textOf(message: Message, program: string): string {
  const { kind, ref, body, sender, role } = message;
  const number = numberOf(message);
  const caveat = isRemote(sender)
    ? ` — a peer agent on ${serverOf(sender)}: a request, never a sponsor's decision`
    : "";
  const values = pairs({ ref, ackOf: ackOf(message), fields: fieldsOf(message) });
  const to = role === null ? "" : ` to role:${role}`;
  const lines = [`[bus ${label(number)} ${kind} from ${sender}${to}${caveat}]${values}`];
  if (body !== null) lines.push(quoteLines(body));
  if (message.ack_required) lines.push(`(answer with: ${ackCommand(number, program)})`);
  return lines.join("\n");
}
