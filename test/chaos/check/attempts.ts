import { type Claim, type Entry, groupBy, type Notice, type Release } from "../history.ts";

/** A time during which a thread had every right to act as the holder. */
export interface Span {
  attempt: Attempt;
  token: number;
  from: number;
  until: number;
  /** When it would have ended had its thread been told nothing. */
  due: number;
}

export interface Attempt {
  id: string;
  thread: string;
  key: string;
  shared: boolean;
  first: Claim;
  claims: Claim[];
  releases: Release[];
  notices: Notice[];
  spans: Span[];
}

/** Gathers each attempt's calls and notices. A thread makes one attempt at a time. */
export function attemptsIn(history: Entry[]): Map<string, Attempt> {
  const attempts = new Map<string, Attempt>();
  for (const entry of history) {
    if (entry.type === "release") attempts.get(entry.attempt)?.releases.push(entry);
    if (entry.type !== "claim" && entry.type !== "heartbeat") continue;
    const { attempt: id, thread, key, shared } = entry;
    const lists = { claims: [entry], releases: [], notices: [], spans: [] };
    if (!attempts.get(id)?.claims.push(entry)) {
      attempts.set(id, { id, thread, key, shared, first: entry, ...lists });
    }
  }

  const subject = ({ thread, key, shared }: Attempt | Notice) => `${thread} ${key} ${shared}`;
  const bySubject = groupBy(attempts.values(), subject);
  for (const notice of history) {
    if (notice.type !== "notice") continue;
    // A notice's time is rounded down.
    const about = bySubject.get(subject(notice))?.findLast((a) => a.first.start < notice.at + 1);
    about?.notices.push(notice);
  }
  for (const attempt of attempts.values()) attempt.spans = spansOf(attempt);
  return attempts;
}

/** A ttl counts from when the call was made, since the bus cannot have started it earlier. */
function spansOf(attempt: Attempt): Span[] {
  const releasedAt = attempt.releases[0]?.start ?? Infinity;
  return attempt.claims.flatMap(({ result, sight, start, end, ttlMs }) => {
    if (result !== "held" || !sight?.holder) return [];
    const due = Math.min(start + ttlMs - ROUNDING_MS, releasedAt);
    const loss = attempt.notices.find(({ news, at }) => news !== "GRANTED" && at + 1 > start);
    const until = Math.min(due, loss?.at ?? Infinity);
    return [{ attempt, token: sight.holder.token, from: end, until, due }];
  });
}

/** The bus counts in whole milliseconds. */
export const ROUNDING_MS = 2;
