import { quoteLines } from "../../../base/core/index.ts";
import {
  ackCommand,
  DEFAULT_UNANSWERED_MINUTES,
  fieldsOf,
  label,
  pairs,
} from "../../../base/core/messages/index.ts";
import type { MessageRow, ReceivedRow, SendReceipt } from "../../../base/protocol/index.ts";
import { type Lines, listOf, type PrintContext, type Printers } from "./printer.ts";

function asRole(role: string | undefined): string {
  return role === undefined ? "" : ` (role:${role})`;
}

function receipts(sent: SendReceipt[], { program }: PrintContext): string[] {
  const lines = sent.map(
    ({ result, seq, kind, to, role }) => `${result} ${label(seq)} ${kind} -> ${to}${asRole(role)}`,
  );
  const awaiting = `  awaiting an ack — ${program} unanswered lists it if none comes.`;
  return sent.some(({ ack_required }) => ack_required) ? [...lines, awaiting] : lines;
}

function logLines(row: MessageRow): string[] {
  const { seq, created_ts, from_thread, to_addr, kind, ref, ack_of, fields, body } = row;
  const values = pairs({ ref, ackOf: ack_of, fields: fieldsOf({ fields }) });
  const quoted = body === null ? [] : quoteLines(body).split("\n");
  return [
    `${label(seq)} ${created_ts} ${from_thread} -> ${to_addr}${asRole(row.role)} [${kind}]${values}`,
    ...quoted.map((line) => `    ${line}`),
  ];
}

function unanswered(rows: MessageRow[], { program, input }: PrintContext): Lines {
  const ask = (row: MessageRow): Lines => [
    ...logLines(row),
    row.outgoing ? `    awaiting ${row.to_addr}` : `    ack it: ${ackCommand(row.seq, program)}`,
  ];
  const withState = (row: MessageRow): Lines => `${logLines(row).join()}  (${row.state})`;
  const minutes = input.minutes ?? DEFAULT_UNANSWERED_MINUTES;
  return listOf(input.fleet ? withState : ask, `nothing unanswered older than ${minutes}m`)(rows);
}

export const messagePrinters = {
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
  log: listOf(logLines, "nothing matches"),
  unanswered,
} satisfies Partial<Printers>;
