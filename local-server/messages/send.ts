import {
  attempt,
  BUS_SENDER,
  BusError,
  formatAddress,
  isJob,
  isRemote,
  isRoleAddress,
  LIMITS,
  parseAddress,
  parseRole,
  pastLimit,
  serverOf,
} from "../../packages/base/core/index.ts";
import {
  composeMessage,
  type Kind,
  label,
  type MessageNumber,
} from "../../packages/base/core/messages/index.ts";
import type { MessageRow, Peer, SendReceipt } from "../../packages/base/protocol/index.ts";
import type { Call, Foundation } from "../base/index.ts";
import { readBody } from "../files/index.ts";
import type { Courier } from "./courier.ts";
import type { Inbox } from "./inbox.ts";
import type { Mailbox, NewMessage } from "./mailbox.ts";
import { type Message, numberOf } from "./rows.ts";

export interface MessageNeeds extends Foundation {
  mailbox: Mailbox;
  inbox: Inbox;
  courier: Courier | undefined;
  // The rest are parts above this one, and this is all that it knows of them.
  link: { server: string | null };
  crossedSender: {
    send(message: Composed, recipients: string[], call: Call<unknown>): Promise<Message[]>;
  };
  crossedAsks: { list(olderThanMs: number, thread: string | null): Promise<MessageRow[]> };
  roleSender: { send(message: Composed & { role: string }, call: Call<unknown>): Promise<Message> };
  peers: { get(address: string): Peer | undefined };
  conversations: { attend(thread: string): void };
}

export type MessageCall = Call<MessageNeeds>;

/** What every verb that sends takes, besides the fields of its kind. */
export interface SendInput {
  to?: string[] | undefined;
  body?: string | undefined;
  body_file?: string | undefined;
}

/** A checked message, without a recipient. */
export type Composed = Omit<NewMessage, "recipient">;

/** `thread` on this server, or `thread@server` on another. */
export function foldAddress(typed: string, call: MessageCall): string {
  const { thread, server } = parseAddress(typed, call.services.link.server);
  return formatAddress(thread, server);
}

/** `fields` has `ref` and `ack_of` too. */
export async function send(
  kind: Kind,
  fields: Record<string, string>,
  { to, body, body_file: bodyFile }: SendInput,
  call: MessageCall,
): Promise<SendReceipt[]> {
  const sender = call.thread();
  if (body !== undefined && bodyFile !== undefined) {
    throw new BusError("invalid", "give either a body or a body file, not both");
  }
  const text = bodyFile === undefined ? body : await readBody(call.files(), bodyFile);
  const content = composeMessage(kind, fields, text ?? null);
  const refKey = await (content.ref === null ? null : call.keyOfRef(content.ref));
  const role = content.ackOf === null ? roleAmong(to ?? []) : undefined;
  const named = role === undefined ? to : [];
  const recipients = [...new Set(named?.map((address) => foldAddress(address, call)))];
  if (recipients.length > LIMITS.recipients) {
    throw pastLimit("--to", LIMITS.recipients, "recipients");
  }

  const composed = { ...content, sender, refKey };
  const { ackOf } = content;
  let messages: Message[];
  if (ackOf !== null) messages = [await acknowledge(ackOf, recipients, composed, call)];
  else if (role === undefined) messages = await sendTo(recipients, composed, call);
  else messages = [await call.services.roleSender.send({ ...composed, role }, call)];
  for (const { recipient } of messages) noteIfGone(recipient, call);
  const { courier } = call.services;
  if (!courier) return messages.map((message) => receipt(message, "sent"));
  call.decided(messages.map((message) => receipt(message, "queued")));
  return Promise.all(messages.map(async (one) => receipt(one, await courier.firstTry(one))));
}

function roleAmong(to: string[]): string | undefined {
  const role = to.find(isRoleAddress);
  if (role === undefined || to.length === 1) return role && parseRole(role);
  throw new BusError("invalid", "a role must be the only --to: send to each of the others apart");
}

function noteIfGone(recipient: string, { services: { threads, peers }, notes }: MessageCall): void {
  const known = isRemote(recipient) ? peers.get(recipient) : threads.get(recipient);
  if (known?.activity !== "gone") return;
  notes.push(`${recipient} is gone: its agent has exited. The message waits until that is resumed`);
}

async function sendTo(
  recipients: string[],
  composed: Composed,
  call: MessageCall,
): Promise<Message[]> {
  const { threads, mailbox, crossedSender } = call.services;
  if (recipients.length === 0) throw new BusError("invalid", "--to is missing: name who gets it");
  const local = recipients.filter((address) => !isRemote(address));
  await threads.refreshRecipients(local);
  for (const name of local) threads.requireRecipient(name);

  // The relay goes first, so that its refusal leaves nothing stored here.
  const crossed =
    local.length < recipients.length ? await crossedSender.send(composed, recipients, call) : [];
  return recipients.map((recipient) => {
    const message =
      crossed.find((copy) => copy.recipient === recipient) ??
      mailbox.add({ ...composed, recipient });
    if (!isRemote(recipient) && !threads.isActive(recipient)) mailbox.advance(message, "failed");
    return message;
  });
}

/** The message with this number, if the caller may know of it. */
export function numbered(number: MessageNumber, call: MessageCall): Message {
  const found = call.services.mailbox.withNumber(number).find((message) => call.maySee(message));
  if (found) return found;
  const hint = `${call.caller.program} unanswered --minutes 0`;
  const where = call.confinedTo === null ? "on this server" : "in this key's own mail";
  throw new BusError("not_found", `there is no message ${label(number)} ${where}. See: ${hint}`);
}

async function acknowledge(
  number: MessageNumber,
  named: string[],
  composed: Composed,
  call: MessageCall,
): Promise<Message> {
  const { mailbox, threads, crossedSender } = call.services;
  const asked = numbered(number, call);
  const { sender, reply_to: replyTo } = asked;
  const claimant = replyTo === null ? undefined : attempt(() => foldAddress(replyTo, call));
  const recipient = sender === BUS_SENDER ? (named[0] ?? claimant ?? sender) : sender;
  if (named.some((address) => address !== recipient)) {
    throw new BusError(
      "invalid",
      `an ack of ${label(number)} goes to its sender, ${recipient}: leave out --to`,
    );
  }

  // An answer belongs to the conversation about its question's ref.
  const ack = { ...composed, refKey: composed.refKey ?? asked.ref_key };
  // A job reads no mail, so whoever closes its ask need not have joined.
  const crosses = isRemote(recipient) && !isJob(serverOf(recipient));
  const [relayed] = crosses
    ? await crossedSender
        .send(ack, [recipient], call)
        .catch((error: unknown) => unlessGone(error, asked))
    : [];
  const message = relayed ?? mailbox.add({ ...ack, recipient });
  if (recipient === BUS_SENDER) mailbox.advance(message, "read");
  else if (!relayed && !threads.isActive(recipient)) {
    mailbox.advance(message, "failed");
    call.notes.push(
      `${recipient} is gone or out of reach, so it will not see the answer, but ${label(number)} is closed`,
    );
  }
  mailbox.advance(asked, "answered");
  return message;
}

function unlessGone(error: unknown, asked: Message): Message[] {
  // A crossed ask with no id was imported from the earlier plugin, whose relay may not be replaced.
  const gone =
    asked.uid === null ? ["unknown_address", "no_relay", "not_joined"] : ["unknown_address"];
  if (error instanceof BusError && gone.includes(error.code)) return [];
  throw error;
}

function receipt(message: Message, local: "sent" | "queued"): SendReceipt {
  const { kind, recipient: to, ack_required, xn, role } = message;
  const result = xn === null ? local : "relayed";
  return { result, seq: numberOf(message), kind, to, ack_required, ...(role !== null && { role }) };
}
