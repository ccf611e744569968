import { quoteLines } from "../../../base/core/index.ts";
import {
  ackCommand,
  DEFAULT_UNANSWERED_MINUTES,
  fieldsOf,
  label,
  pairs,
} from "../../../base/core/messages/index.ts";
import type {
  MessageRow,
  messageOperations,
  ReceivedRow,
  SendReceipt,
} from "../../../base/protocol/index.ts";
import { orElse, type PrintContext, type PrintersFor } from "./printer.ts";

function receipts(sent: SendReceipt[], { program }: PrintContext): string[] {
  const awaiting = sent.some(({ ack_required }) => ack_required)
    ? [`  awaiting an ack — ${program} unanswered lists it if none comes.`]
    : [];
  return [
    ...sent.map(({ result, seq, kind, to }) => `${result} ${label(seq)} ${kind} -> ${to}`),
    ...awaiting,
  ];
}

function logLines({
  seq,
  created_ts,
  from_thread,
  to_addr,
  kind,
  ref,
  ack_of,
  fields,
  body,
}: MessageRow): string[] {
  const values = pairs({ ref, ackOf: ack_of, fields: fieldsOf({ fields }) });
  const quoted = body === null ? [] : quoteLines(body).split("\n");
  return [
    `${label(seq)} ${created_ts} ${from_thread} -> ${to_addr} [${kind}]${values}`,
    ...quoted.map((line) => `    ${line}`),
  ];
}

function unanswered(rows: MessageRow[], { program, input }: PrintContext): string[] {
  const lines = rows.flatMap((row) => [
    ...logLines(row),
    row.outgoing ? `    awaiting ${row.to_addr}` : `    ack it: ${ackCommand(row.seq, program)}`,
  ]);
  return orElse(
    lines,
    `nothing unanswered older than ${input.minutes ?? DEFAULT_UNANSWERED_MINUTES}m`,
  );
}

export const messagePrinters: PrintersFor<typeof messageOperations> = {
  question: receipts,
  handoff: receipts,
  help: receipts,
  "merge-ready": receipts,
  ack: receipts,
  report: receipts,
  done: receipts,
  decision: receipts,
  finding: receipts,
  note: receipts,
  send: receipts,
  recv: (rows: ReceivedRow[]): string[] => rows.flatMap(({ text }) => text.split("\n")),
  log: (rows: MessageRow[]): string[] => orElse(rows.flatMap(logLines), "nothing matches"),
  unanswered,
};
