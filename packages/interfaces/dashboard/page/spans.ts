import { formatAddress } from "../../../base/core/index.ts";
import type { ClaimRow, HistoryRow } from "../../../base/protocol/index.ts";

/** One holding, as the timeline draws it. */
export interface Span {
  key: string;
  holder: string;
  reason: string;
  fromMs: number;
  /** Null while it is held. */
  end: { atMs: number; cause: string } | null;
}

/**
 * The holdings of the newest `entries`, by resource, the one that changed hands last first.
 * `live` adds those that began before them.
 */
export function tracksOf(entries: HistoryRow[], live: ClaimRow[]): [string, Span[]][] {
  const spans = new Map<string, Span>();
  for (const { key, shared = false, token, holder, server = null, reason, claimed_ts } of live) {
    const span = { key, holder: formatAddress(holder, server), reason, end: null };
    spans.set(`${shared} ${token} ${key}`, { ...span, fromMs: Date.parse(claimed_ts) });
  }
  for (const {
    resource: key,
    shared,
    token,
    thread,
    server,
    reason,
    ts,
    began,
    cause,
  } of entries) {
    if (token === null) continue;
    const end = cause === null ? null : { atMs: Date.parse(ts), cause };
    const span = { key, holder: formatAddress(thread, server), reason, end };
    spans.set(`${shared} ${token} ${key}`, { ...span, fromMs: Date.parse(began ?? ts) });
  }
  const changedAt = ({ end, fromMs }: Span): number => end?.atMs ?? fromMs;
  const tracks = new Map<string, Span[]>();
  for (const span of [...spans.values()].sort((a, b) => changedAt(b) - changedAt(a))) {
    tracks.set(span.key, [span, ...(tracks.get(span.key) ?? [])]);
  }
  return [...tracks];
}

/** Whether a holding or a wait that ended for `cause` was given up by its own thread. */
export function isGivenUp(cause: string): boolean {
  return cause === "released" || cause === "left";
}
