import type { ClaimEvent, Force } from "../claims/index.ts";
import { threadOf } from "../index.ts";
import { type Extent, type Keyed, overlaps } from "../resources/index.ts";

export const HISTORY_TYPES = ["acquired", "granted", "ended", "queued", "dequeued"] as const;

/** The start or the end of a holding or a wait. A wait that is granted ends with that entry. */
export interface HistoryEntry {
  at: number;
  type: (typeof HISTORY_TYPES)[number];
  key: string;
  extent?: Extent | undefined;
  owner: string;
  reason: string;
  /** A wait has none. */
  token?: number | undefined;
  /** These three are an end's. */
  beganAt?: number | undefined;
  cause?: string | undefined;
  forced?: Force | undefined;
}

/** An entry with its place, which rises along its history. */
export interface PlacedEntry {
  place: number;
  entry: HistoryEntry;
}

export interface HistoryFilter {
  /** Whatever overlaps it. */
  resource?: Keyed | undefined;
  /** The owner, or who forced it. Without a server it is the thread of that name on any. */
  thread?: string | undefined;
  since?: number | undefined;
  until?: number | undefined;
}

/** Renewals and knocks at the door change nothing about who has what, and make no entry. */
export function historyEntryOf(event: ClaimEvent, at: number): HistoryEntry | undefined {
  const { type } = event;
  if (type === "renewed" || type === "wanted") return undefined;
  if ("waiter" in event) {
    const { key, extent, owner, reason, joinedAt } = event.waiter;
    if (event.type === "queued") return { at, type, key, extent, owner, reason };
    return { at, type, key, extent, owner, reason, beganAt: joinedAt, cause: event.cause };
  }
  const { key, extent, owner, reason, token, claimedAt } = event.holding;
  if (event.type !== "ended") return { at, type, key, extent, owner, reason, token };
  const { cause, forced } = event;
  return { at, type, key, extent, owner, reason, token, beganAt: claimedAt, cause, forced };
}

const SHARED_LEASE = /^(task:[a-z][a-z0-9]*-\d+)@[a-z0-9-]+$/i;

/** A resource as a query finds it. `task:AG-1` finds the lease `task:AG-1@home`. */
export function asFound({ key, extent }: Keyed): Keyed {
  return { key: SHARED_LEASE.exec(key)?.[1] ?? key, extent };
}

export function passes(entry: HistoryEntry, filter: HistoryFilter): boolean {
  const { resource, thread, since = -Infinity, until = Infinity } = filter;
  if (entry.at < since || entry.at > until) return false;
  if (thread !== undefined && !isThread(entry.owner, thread) && !isThread(entry.forced?.by, thread))
    return false;
  if (resource === undefined) return true;
  if (SHARED_LEASE.test(resource.key))
    return entry.key.toLowerCase() === resource.key.toLowerCase();
  return overlaps(asFound(entry), resource);
}

/** A home that has lost its name leaves its claims to `THREAD@SERVER~ID`. */
function isThread(owner: string | undefined, thread: string): boolean {
  if (owner === undefined) return false;
  return owner === thread || threadOf(owner) === thread || owner.startsWith(`${thread}~`);
}
