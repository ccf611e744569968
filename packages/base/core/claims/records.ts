import { MINUTE } from "../index.ts";
import type { Resource } from "../resources/index.ts";

// No rule changes a record in place, so a list of them is a consistent snapshot.

/** An owner is a thread in the local scope, and `thread@server` in the shared one. */
export interface Request extends Resource {
  owner: string;
  reason: string;
  ttlMs: number;
}

export interface Holding extends Request {
  token: number;
  /** The ticket of the wait that this was granted to, or 0 if there was none. */
  ticket: number;
  claimedAt: number;
  renewedAt: number;
  expiresAt: number;
  /** Granted from the wait list, and not yet confirmed. */
  pickup: boolean;
  /** Expired. It blocks nobody, and stays so that the next claimant learns whose it was. */
  lapsed: boolean;
}

/** A waiter may be asleep or gone, so a grant is short until the waiter confirms it. */
export const PICKUP_MS = 10 * MINUTE;

/** In place of a ticket, for a pickup that its owner never waited for: a task that was passed to it. */
export const GIVEN = -1;

/** How long a holding lasts from its start or its last renewal. */
export function durationOf({ ttlMs, pickup }: Pick<Holding, "ttlMs" | "pickup">): number {
  return pickup ? Math.min(ttlMs, PICKUP_MS) : ttlMs;
}

export interface Waiter extends Request {
  /** Drawn from the counter of tokens, so it orders waiters across resources. */
  ticket: number;
  joinedAt: number;
  expiresAt: number;
}

/** Such a waiter gets whichever task suits it, from the board. So nobody is in its way, nor it in theirs. */
export function isTaskWait({ key }: Pick<Resource, "key">): boolean {
  return key.startsWith("tasks:");
}

/** Remembers that a holder was told of one claimant, so that repeats wake nobody. */
export interface Wanted {
  token: number;
  claimant: string;
  queued: boolean;
}

/** A record that was written, or removed when `value` is null. */
type ChangeOf<Table, Value> = { table: Table; id: string; value: Value | null };
export type ClaimChange =
  ChangeOf<"holding", Holding> | ChangeOf<"waiter", Waiter> | ChangeOf<"wanted", Wanted>;

/** Why everything that an owner has comes to an end at once. */
export const EVICTIONS = [
  "thread-archived",
  "thread-deleted",
  "exited",
  "left",
  "disconnected",
  "revoked",
  "restored",
  "displaced",
] as const;
export type Eviction = (typeof EVICTIONS)[number];

/**
 * Why a server takes back a claim that the relay still has: how it ended there, or `withdrawn` for one
 * that its thread never had.
 */
export const WITHDRAWALS = ["released", "expired", "vanished", "withdrawn", ...EVICTIONS] as const;
export type Withdrawal = (typeof WITHDRAWALS)[number];

export const HOLDING_ENDS = [...WITHDRAWALS, "forced", "overruled", "unshared"] as const;
export type HoldingEnd = (typeof HOLDING_ENDS)[number];

export const WAIT_ENDS = [...WITHDRAWALS, "unshared", "in-doubt"] as const;
export type WaitEnd = (typeof WAIT_ENDS)[number];

/** What happened. Notices, history and event streams all derive from these. */
export type ClaimEvent =
  | { type: "acquired" | "renewed" | "granted"; holding: Holding }
  | { type: "ended"; holding: Holding; cause: HoldingEnd; forced?: Force | undefined }
  | { type: "wanted"; holding: Holding; by: Request; queued: boolean }
  | { type: "queued"; waiter: Waiter }
  | { type: "dequeued"; waiter: Waiter; cause: WaitEnd };

/** Who ended another's holding: by force, or with a shared claim that overruled it. */
export interface Force {
  by: string;
  reason: string;
}

/** A holding with everyone who waits for it or for something that overlaps it, in turn. */
export interface ClaimStatus {
  holding: Holding | null;
  waiters: Waiter[];
}

export function holdingChange(key: string, value: Holding | null): ChangeOf<"holding", Holding> {
  return { table: "holding", id: key, value };
}

export function waiterChange(ticket: number, value: Waiter | null): ChangeOf<"waiter", Waiter> {
  return { table: "waiter", id: String(ticket), value };
}

export function wantedId({ token, claimant, queued }: Wanted): string {
  return `${token} ${claimant} ${queued ? "queued" : "busy"}`;
}

export function subjectOf(event: ClaimEvent): Holding | Waiter {
  return "holding" in event ? event.holding : event.waiter;
}
