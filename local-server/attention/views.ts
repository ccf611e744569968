import {
  AT_A_TERMINAL,
  ATTENTION_KINDS,
  type AttentionKind,
  type CommandReader,
  commandFor,
  type Finding,
  idOf,
  refOf,
  summaryOf,
} from "../../packages/base/core/attention/index.ts";
import { timestamp } from "../../packages/base/core/index.ts";
import type { AttentionItem, AttentionTally } from "../../packages/base/protocol/index.ts";

export function itemOf(finding: Finding, reader: CommandReader = AT_A_TERMINAL): AttentionItem {
  const { kind, since, count, server, subject, threads, detail } = finding;
  return {
    id: idOf(finding),
    kind,
    since: timestamp(since),
    count,
    server,
    subject,
    ref: refOf(finding),
    threads,
    summary: summaryOf(finding),
    detail,
    command: commandFor(finding, reader),
  };
}

/** `items` are oldest first. */
export function tallyOf(items: Finding[]): AttentionTally {
  const zeros = ATTENTION_KINDS.map((kind) => [kind, 0]);
  const counts: Record<AttentionKind, number> = Object.fromEntries(zeros);
  for (const { kind, count } of items) counts[kind] += count;
  const total = items.reduce((sum, { count }) => sum + count, 0);
  return { total, counts, oldest: items[0] ? timestamp(items[0].since) : null };
}
