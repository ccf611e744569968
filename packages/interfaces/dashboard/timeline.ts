import { z } from "zod";
import { formatAddress, Multimap } from "../../base/core/index.ts";
import type { ClaimRow, Entry } from "../../base/protocol/index.ts";
import type { Span, Track } from "./view.ts";

const TRACKS = 10;

const ended = z.object({
  holder: z.string(),
  reason: z.string(),
  claimed_ms: z.number(),
  expires_ms: z.number(),
  cause: z.string(),
});

function endedSpan({ envelope }: Entry): Span {
  const { holder, reason, claimed_ms, expires_ms, cause } = ended.parse(envelope.payload);
  // A claim that ran out while no server ran is noticed late.
  const toMs = Math.min(Date.parse(envelope.ts), expires_ms);
  return { holder, reason, fromMs: claimed_ms, toMs, cause };
}

function liveSpan({ holder, server, reason, claimed_ts }: ClaimRow): Span {
  const fromMs = Date.parse(claimed_ts);
  return { holder: formatAddress(holder, server ?? null), reason, fromMs, toMs: null, cause: null };
}

/** Who held each resource, for those that changed hands last. `live` already fits `match`. */
export function timelineOf(endings: Entry[], live: ClaimRow[], match: string): Track[] {
  const wanted = match.trim().toLowerCase();
  const spans = new Multimap<string, Span>();
  for (const entry of endings) {
    const [key, span] = [entry.envelope.ref ?? "", endedSpan(entry)];
    const text = `${key}\n${span.holder}\n${span.reason}`;
    if (text.toLowerCase().includes(wanted)) spans.add(key, span);
  }
  for (const row of live) spans.add(row.key, liveSpan(row));
  const tracks = [...spans.keys()].map((key) => ({ key, spans: [...spans.get(key)] }));
  const changedAt = ({ spans }: Track): number =>
    Math.max(...spans.map(({ fromMs, toMs }) => toMs ?? fromMs));
  return tracks.sort((a, b) => changedAt(b) - changedAt(a)).slice(0, TRACKS);
}
