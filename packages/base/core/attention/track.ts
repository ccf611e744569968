import { type AttentionKind, type Finding, idOf } from "./finding.ts";

export interface Tracked {
  /** By id, each with the earliest time that it is known to have held. */
  findings: Map<string, Finding>;
  /** Those that need a person, oldest first. */
  items: Finding[];
  /** When the next of the others will. */
  nextAt: number;
}

/**
 * Compares what the rules find now with what they `knew`. A rule that cannot tell since when says
 * `now`, and the finding then ages from when it was first found. Of two with one id, the first counts.
 */
export function track(
  all: Finding[],
  knew: ReadonlyMap<string, Finding>,
  thresholdOf: (kind: AttentionKind) => number,
  now: number,
): Tracked {
  const tracked: Tracked = { findings: new Map(), items: [], nextAt: Number.POSITIVE_INFINITY };
  for (const fresh of all) {
    const id = idOf(fresh);
    if (tracked.findings.has(id)) continue;
    // One that stands for several is as old as the oldest that is left.
    const isRenewed = (fresh.subject === null || fresh.cause === "more") && fresh.since < now;
    const before = isRenewed ? now : (knew.get(id)?.since ?? now);
    const finding = { ...fresh, since: Math.min(fresh.since, before, now) };
    tracked.findings.set(id, finding);
    const dueAt = finding.since + thresholdOf(finding.kind);
    if (dueAt <= now) tracked.items.push(finding);
    else tracked.nextAt = Math.min(tracked.nextAt, dueAt);
  }
  tracked.items.sort((a, b) => a.since - b.since);
  return tracked;
}
