import type { Holding, Waiter } from "../../packages/base/core/claims/index.ts";
import { splitAddress, timestamp } from "../../packages/base/core/index.ts";
import {
  type Blocker,
  type ClaimRow,
  type ClaimView,
  holding as holdingSchema,
  type LocalWaiterRow,
  parseJson,
  type WaiterView,
} from "../../packages/base/protocol/index.ts";
import type { EndedRow } from "../claims/index.ts";

// Records as callers see them. `ownServer` stands in for the server of a local owner.

function waiterView(waiter: Waiter, ownServer: string | null): WaiterView {
  const { thread, server } = splitAddress(waiter.owner);
  const times = { joined: timestamp(waiter.joinedAt), expires: timestamp(waiter.expiresAt) };
  return { thread, server: server ?? ownServer, reason: waiter.reason, ...times };
}

export function claimView(
  holding: Holding,
  waiters: Waiter[],
  ownServer: string | null,
): ClaimView {
  const { thread, server } = splitAddress(holding.owner);
  return {
    resource: holding.key,
    spelled: holding.spelled,
    holder_thread: thread,
    holder_server: server ?? ownServer,
    reason: holding.reason,
    claimed: timestamp(holding.claimedAt),
    expires: timestamp(holding.expiresAt),
    pickup: holding.pickup,
    token: holding.token,
    waiters: waiters.map((waiter) => waiterView(waiter, ownServer)),
  };
}

export function blockerView(record: Pick<Holding, "owner" | "reason" | "expiresAt">): Blocker {
  return { address: record.owner, reason: record.reason, expires: timestamp(record.expiresAt) };
}

function localWaiterRow(waiter: Waiter): LocalWaiterRow {
  const { owner, reason, ttlMs, spelled } = waiter;
  const times = { joined_ts: timestamp(waiter.joinedAt), expires_ts: timestamp(waiter.expiresAt) };
  return { waiter: owner, reason, ttl_ms: ttlMs, spelled, ...times };
}

/** A local claim may have a holder of another server: a visitor's lease on a task. */
export function liveRow(holding: Holding, waiters: Waiter[], shared: boolean): ClaimRow {
  const { thread, server } = splitAddress(holding.owner);
  return {
    resource: holding.spelled,
    key: holding.key,
    holder: thread,
    reason: holding.reason,
    claimed_ts: timestamp(holding.claimedAt),
    heartbeat_ts: timestamp(holding.renewedAt),
    expires_ts: timestamp(holding.expiresAt),
    released_ts: null,
    released_by: null,
    stale: false,
    pickup: holding.pickup,
    token: holding.token,
    state: "held",
    waiters: waiters.map((waiter) => (shared ? waiterView(waiter, null) : localWaiterRow(waiter))),
    ...(shared && { shared }),
    ...(server !== null && { server }),
  };
}

export function endedRow({ holding, shared, ended_at, released_by }: EndedRow): ClaimRow {
  const row = liveRow(parseJson(holdingSchema, holding, "a stored claim"), [], shared === 1);
  if (released_by === null) return { ...row, state: "expired", stale: true };
  return { ...row, state: "released", released_ts: timestamp(ended_at), released_by };
}
