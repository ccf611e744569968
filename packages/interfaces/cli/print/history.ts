import { formatAddress, formatDuration } from "../../../base/core/index.ts";
import type { HistoryPage, HistoryRow } from "../../../base/protocol/index.ts";
import { type Lines, listOf, spaced } from "./printer.ts";

const VERBS: Record<HistoryRow["event"], string> = {
  acquired: "took it",
  granted: "was granted it",
  ended: "held it",
  queued: "began to wait",
  dequeued: "waited",
};

function whatHappened({ event, ts, began, cause, forced }: HistoryRow): string {
  if (cause === null) return VERBS[event];
  const length = began === null ? "" : ` ${formatDuration(Date.parse(ts) - Date.parse(began))}`;
  return `${VERBS[event]}${length}: ${cause}${forced ? ` by ${forced.by} (${forced.reason})` : ""}`;
}

function historyLine(row: HistoryRow): string {
  const { ts, resource, thread, server, reason, token, shared } = row;
  return spaced(
    ts,
    resource,
    `${formatAddress(thread, server)} ${whatHappened(row)}`,
    row.cause === null && `(${reason})`,
    token !== null && `token ${token}`,
    shared && "[shared]",
  );
}

export function printHistory({ entries }: HistoryPage): Lines {
  return listOf(historyLine, "nothing matches")(entries);
}
