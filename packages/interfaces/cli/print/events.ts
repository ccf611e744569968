import { formatDuration, printableJson, quoteValue } from "../../../base/core/index.ts";
import { label } from "../../../base/core/messages/index.ts";
import type {
  Consumed,
  DeadLetter,
  Entry,
  EventPage,
  GroupRow,
  ResultOf,
  Snapshot,
} from "../../../base/protocol/index.ts";
import { type Lines, listOf, type Printers } from "./printer.ts";

export function entryLine({ stream_id, envelope }: Entry): string {
  const { ts, type, source, payload, publisher, ...rest } = envelope;
  const pairs = Object.entries({ ...rest, publisher: publisher === source ? undefined : publisher })
    .flatMap(([name, value]) => (value === undefined ? [] : [` ${name}=${quoteValue(value)}`]))
    .join("");
  return `${stream_id} ${ts} ${source} [${type}]${pairs} ${printableJson(payload)}`;
}

function groupLine({ stream, group, lag, pending, ack_within_ms, max_tries }: GroupRow): string {
  const out = Object.entries(pending).map(([consumer, count]) => `${count} with ${consumer}`);
  const limits = `ack within ${formatDuration(ack_within_ms)}, ${max_tries} tries`;
  return `${stream} ${group}  ${lag} behind  ${out.join(", ") || "none pending"}  (${limits})`;
}

function deadLetterLine(letter: DeadLetter): string {
  const head = `${letter.id} ${letter.died}`;
  if (letter.kind === "message") {
    const { seq, kind, from_thread, to_addr } = letter.message;
    return `${head} message ${label(seq)} ${from_thread} -> ${to_addr} [${kind}]`;
  }
  const { stream, stream_id, envelope, group, tries } = letter;
  const type = envelope?.type ?? "dropped by retention";
  return `${head} ${stream} ${stream_id} [${type}] not acked by ${group} in ${tries} tries`;
}

function snapshot({ stream_id, ts, relay, counts, peers, latest }: Snapshot): string[] {
  return [
    `as of event ${stream_id}, ${ts}  relay ${relay.state}`,
    `${counts.claims} claims, ${counts.waiters} waiting, ${peers.length} peers, ${counts.asks} open asks, ${counts.dead_letters} dead letters. --json lists them`,
    ...latest.map(entryLine),
  ];
}

export const eventPrinters = {
  events: ({ entries }: EventPage): Lines => listOf(entryLine, "nothing matches")(entries),
  publish: ({ stream, stream_id }: ResultOf<"publish">): string =>
    `published ${stream_id} to ${stream}`,
  snapshot,
  "stream.consume": ({ entries }: Consumed): Lines => entries.map(entryLine),
  "stream.ack": ({ acked }: ResultOf<"stream.ack">): string => `acked ${acked}`,
  "stream.groups": listOf(groupLine, "no groups"),
  "stream.forget": (row: GroupRow): string => `forgot ${groupLine(row)}`,
  "deadletter.list": listOf(deadLetterLine, "no dead letters"),
  "deadletter.retry": (letter: DeadLetter): string => `retrying ${deadLetterLine(letter)}`,
  "deadletter.drop": ({ dropped }: ResultOf<"deadletter.drop">): string => `dropped ${dropped}`,
} satisfies Partial<Printers>;
