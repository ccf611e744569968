import { LIMITS } from "../index.ts";
import { type CycleLink, findCycle, graphOf } from "./deadlock.ts";
import type { ClaimStatus, Eviction, Holding, Request, Waiter, Withdrawal } from "./records.ts";
import type { Step } from "./step.ts";

// The rules of claims, for the local scope and the shared one alike. A refusal is an outcome and
// not an exception, because the step may have expired something that must still be stored.

export interface ClaimRequest extends Request {
  /** How long to stay on the wait list, or null to give up at once. */
  maxWaitMs: number | null;
}

type Held = { result: "held"; holding: Holding; waiters: Waiter[]; takenFrom: string | null };
export type Contended = { result: "contended"; holding: Holding; waiters: Waiter[] };
export type NotHeld = { result: "not_held"; holder: string | null; expired: boolean };

/** `holding` is null when only earlier waiters are in the way. `waiters` are the first few. */
export type ClaimOutcome =
  | Held
  | Contended
  | (ClaimStatus & { result: "busy" })
  | (ClaimStatus & { result: "waiting"; waiter: Waiter; position: number })
  | { result: "deadlock"; cycle: CycleLink[] }
  | { result: "list_full" };

export type HeartbeatOutcome = Held | Contended | NotHeld;

export type ReleaseOutcome =
  | { result: "released"; forcedFrom: string | null; grantedTo: string[] }
  | { result: "left"; grantedTo: string[] }
  | NotHeld;

export function claim(step: Step, request: ClaimRequest): ClaimOutcome {
  const { table } = step;
  const { owner, key, reason, ttlMs, maxWaitMs } = request;
  const current = table.live(key);
  if (current?.owner === owner) {
    // A path that has become a directory covers what is in it, unless another thread does by now.
    const grown = request.extent?.shape === "directory" && step.blockersOf(request).length === 0;
    const extent = grown ? request.extent : current.extent;
    return renew(step, current, { ...current, extent, reason, ttlMs, pickup: false });
  }

  const place = table.waitOf(owner, key);
  const blockers = step.blockersOf(place ?? request, place?.ticket);
  if (!place && blockers.length === 0) {
    const { holding, lapsed } = step.acquire(request);
    return { result: "held", holding, waiters: [], takenFrom: lapsed?.owner ?? null };
  }

  const holders = blockers.filter((blocker) => "token" in blocker);
  const holding = current ?? holders[0] ?? null;
  const shown = table.waitersFor(place ?? request, owner, LIMITS.waitersShown);
  if (!place) {
    const joins = maxWaitMs !== null;
    const isFull = table.waitersByKey.get(key).size >= LIMITS.waitersPerResource;
    if (joins && isFull) return { result: "list_full" };
    const cycle = joins && findCycle(graphOf(table), request);
    if (cycle) return { result: "deadlock", cycle };
    for (const holder of holders) step.tellHolder(holder, request, joins);
    if (!joins) return { result: "busy", holding, waiters: shown };
  }
  const waiter = place ?? step.enqueue(request, maxWaitMs ?? 0);
  const waiters = [...shown, waiter]
    .sort((a, b) => a.ticket - b.ticket)
    .slice(0, LIMITS.waitersShown);
  if (maxWaitMs === null) return { result: "busy", holding, waiters };
  return { result: "waiting", holding, waiters, waiter, position: table.positionOf(waiter) };
}

export function heartbeat(step: Step, owner: string, key: string): HeartbeatOutcome {
  const current = step.table.live(key);
  return current?.owner === owner ? renew(step, current, current) : notHeld(step, owner, key);
}

function renew(step: Step, current: Holding, renewal: Holding): Held | Contended {
  // Confirming a grant is the one renewal that waiters do not stop.
  const confirming = current.pickup && !renewal.pickup;
  const waiters = step.table.waitersFor(current, current.owner, LIMITS.waitersShown);
  if (waiters.length > 0 && !confirming) return { result: "contended", holding: current, waiters };
  return { result: "held", holding: step.renew(renewal), waiters, takenFrom: null };
}

/**
 * Ends the owner's holding or wait. With `forceReason` it ends whoever's holding this is, unless
 * `token` names another.
 */
export function release(
  step: Step,
  owner: string,
  key: string,
  forceReason: string | null,
  token?: number,
): ReleaseOutcome {
  const grantAfter = (freed: Request): string[] => step.grantAround([freed]).map((h) => h.owner);
  const current = step.table.live(key);
  if (current?.owner === owner) {
    step.end(current, "released");
    return { result: "released", forcedFrom: null, grantedTo: grantAfter(current) };
  }
  if (current && forceReason !== null && current.token === (token ?? current.token)) {
    step.end(current, "forced", { by: owner, reason: forceReason });
    return { result: "released", forcedFrom: current.owner, grantedTo: grantAfter(current) };
  }
  const place = step.table.waitOf(owner, key);
  if (!place) return notHeld(step, owner, key);
  step.dequeue(place, "released");
  return { result: "left", grantedTo: grantAfter(place) };
}

/** Ends the owner's holding or wait, which has ended at its own server already. */
export function withdraw(step: Step, owner: string, key: string, cause: Withdrawal): void {
  const holding = step.table.live(key);
  const claim = holding?.owner === owner ? holding : step.table.waitOf(owner, key);
  if (!claim) return;
  if ("token" in claim) step.end(claim, cause);
  else step.dequeue(claim, cause);
  step.grantAround([claim]);
}

/** Ends the waits of `owners`, and the holdings that `ends` picks. Returns how many it picked. */
export function evict(
  step: Step,
  owners: string[],
  cause: Eviction,
  ends: (holding: Holding) => boolean = (): boolean => true,
): number {
  const { waitersByOwner, holdingsByOwner } = step.table;
  const waits = owners.flatMap((owner) => [...waitersByOwner.get(owner)]);
  const holdings = owners.flatMap((owner) => [...holdingsByOwner.get(owner)]).filter(ends);
  for (const waiter of waits) step.dequeue(waiter, cause);
  for (const holding of holdings) step.end(holding, cause);
  step.grantAround([...waits, ...holdings]);
  return holdings.length;
}

/** Ends the holdings that overlap `winner`, which is of the other scope, and that `ends` picks. */
export function overrule(step: Step, winner: Holding, ends: (holding: Holding) => boolean): void {
  const holdings = step.table.holdersOf(winner).filter(ends);
  const { owner: by, reason } = winner;
  for (const holding of holdings) step.end(holding, "overruled", { by, reason });
  step.grantAround(holdings);
}

function notHeld(step: Step, owner: string, key: string): NotHeld {
  const last = step.table.holdings.get(key);
  const holder = last && !last.lapsed ? last.owner : null;
  return { result: "not_held", holder, expired: last?.owner === owner };
}
