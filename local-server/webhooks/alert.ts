import * as z from "zod";
import { attempt, oneLine, printableJson, timestamp } from "../../packages/base/core/index.ts";
import { fieldsOf, pairs, parseMessageNumber } from "../../packages/base/core/messages/index.ts";
import {
  type Alert,
  type AlertEntry,
  attentionItem,
  type Entry,
  type Envelope,
  type MessageRow,
} from "../../packages/base/protocol/index.ts";
import { askOf } from "../attention/index.ts";
import { type Mailbox, toRow } from "../messages/index.ts";
import { RAISED, type Webhook } from "./webhook.ts";

/** The text is read by a person. `data` has every entry, whole. */
const ENTRIES_WORDED = 10;
const EXCERPT_CHARS = 200;
const SLACK_ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
/**
 * Slack pings only for `<…>`, but chats that take its format do so for a bare `@name` too. The `@` of
 * an address or a path is left whole, so that a command can be copied.
 */
const MENTION = /(?<![\w/.-])@|@(?=(?:channel|everyone|here|all)\b)/gi;

export interface AlertNeeds {
  mailbox: Mailbox;
  link: { server: string | null };
}

export function alertOf(webhook: Webhook, taken: Entry[], needs: AlertNeeds): Alert {
  const entries = taken.map(({ stream_id, envelope }): AlertEntry => {
    const message = webhook.messageText && messageOf(envelope, needs.mailbox);
    return message ? { stream_id, envelope, message } : { stream_id, envelope };
  });
  const { missed } = webhook;
  const lines = entries.slice(0, ENTRIES_WORDED).flatMap(linesOf);
  if (entries.length > ENTRIES_WORDED) lines.push(`and ${entries.length - ENTRIES_WORDED} more`);
  if (missed > 0) lines.push(`${missed} events were dropped unread, and may have had alerts`);
  const { server } = needs.link;
  return {
    type: "bus.alert",
    timestamp: entries.at(-1)?.envelope.ts ?? timestamp(0),
    ...forSlack(server, [headline(entries), ...lines]),
    data: { server, webhook: webhook.name, entries, missed },
  };
}

export function testAlert({ name }: Webhook, server: string | null, now: number): Alert {
  return {
    type: "bus.test",
    timestamp: timestamp(now),
    ...forSlack(server, [`this is a test of the webhook ${name}`]),
    data: { server, webhook: name, entries: [], missed: 0 },
  };
}

function forSlack(
  server: string | null,
  lines: string[],
): Omit<Alert, "type" | "timestamp" | "data"> {
  const text = `${server ? `bus on ${server}` : "bus"}: ${lines.map(oneLine).join("\n")}`
    .replace(/[&<>]/g, (character) => SLACK_ESCAPES[character] ?? character)
    .replace(MENTION, "@\u200b");
  return { text, mrkdwn: false, unfurl_links: false, unfurl_media: false };
}

function headline(entries: Entry[]): string {
  const { length } = entries;
  if (entries.every(({ envelope }) => envelope.type === RAISED)) {
    return length === 1 ? "1 item needs a person" : `${length} items need a person`;
  }
  return length === 1 ? "1 event" : `${length} events`;
}

function linesOf({ envelope, message }: AlertEntry): string[] {
  const [first, ...rest] = wordsOf(envelope);
  if (message) {
    const fields = pairs({ ref: message.ref, ackOf: message.ack_of, fields: fieldsOf(message) });
    rest.unshift(shorten(`[${message.kind}]${fields} ${message.body ?? ""}`.trim()));
  }
  return [`• ${first}`, ...rest.map((line) => `    ${line}`)];
}

function wordsOf({ type, ref, payload }: Envelope): string[] {
  const item = type.startsWith("bus.attention.") && attentionItem.safeParse(payload).data;
  if (!item) return [shorten([type, ref ?? [], printableJson(payload)].flat().join(" "))];
  const { summary, detail, server, command } = item;
  if (type === "bus.attention.cleared") return [`cleared: ${summary}`];
  // Quoted, so that no user's text can pass for the command.
  const quoted = detail === null ? [] : [`"${shorten(detail)}"`];
  return [summary, ...quoted, `${server ? `on ${server}, run` : "run"}: ${command}`];
}

function shorten(text: string): string {
  if (text.length <= EXCERPT_CHARS) return text;
  return `${text.slice(0, EXCERPT_CHARS).replace(/\p{Surrogate}$/u, "")}…`;
}

const ofMessage = z.object({ seq: z.union([z.number(), z.string()]) });

/** The message that an event is about, if this server has it. */
function messageOf({ type, payload }: Envelope, mailbox: Mailbox): MessageRow | undefined {
  const item = type.startsWith("bus.attention.") && attentionItem.safeParse(payload).data;
  const ask = item && askOf(item, mailbox);
  if (ask) return toRow(ask);
  const named = type.startsWith("bus.message.")
    ? ofMessage.safeParse(payload).data?.seq
    : undefined;
  const number = attempt(() => parseMessageNumber(String(named)));
  const [message] = number === undefined ? [] : mailbox.withNumber(number);
  return message && toRow(message);
}
