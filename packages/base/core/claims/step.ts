import { overlaps } from "../resources/overlap.ts";
import type { Resource } from "../resources/resource.ts";
import {
  type ClaimChange,
  type ClaimEvent,
  type Force,
  type Holding,
  type HoldingEnd,
  holdingChange,
  nudgeId,
  type Request,
  termOf,
  type WaitEnd,
  type Waiter,
  waiterChange,
} from "./records.ts";
import type { ClaimTable } from "./table.ts";

/** Whether something outside the table, such as the other scope, keeps a waiter from its turn. */
export type Barrier = (waiter: Waiter) => boolean;

/**
 * One moment in the life of a table. The rules change the table through it, and it collects what
 * the caller must store, as one write, before it answers or tells anyone.
 */
export class Step {
  readonly changes: ClaimChange[] = [];
  readonly events: ClaimEvent[] = [];
  private readonly barred: Barrier | undefined;

  /** Ends whatever ran out by `now`, so that no rule ever sees an overdue record. */
  constructor(
    readonly table: ClaimTable,
    readonly now: number,
    barred?: Barrier,
  ) {
    this.barred = barred;
    const freed: Resource[] = [];
    for (let due = table.deadlines.takeDue(now); due; due = table.deadlines.takeDue(now)) {
      if (!("token" in due)) this.dequeue(due, "expired");
      else if (due.lapsed) this.write(holdingChange(due.key, null));
      else this.end(due, "expired");
      freed.push(due);
    }
    this.grantAround(freed);
  }

  /** Starts a holding. Returns it with the expired holding that it replaces, if any. */
  acquire(request: Request, ticket: number = 0): { holding: Holding; lapsed: Holding | undefined } {
    const lapsed = this.table.holdingIndex.overlapping(request).filter((old) => old.lapsed);
    for (const old of lapsed) this.write(holdingChange(old.key, null));
    const { key, spelled, extent, owner, reason, ttlMs } = request;
    const pickup = ticket !== 0;
    const holding: Holding = {
      key,
      spelled,
      extent,
      owner,
      reason,
      ttlMs,
      token: this.nextToken(),
      ticket,
      claimedAt: this.now,
      renewedAt: this.now,
      expiresAt: this.now + termOf({ ttlMs, pickup }),
      pickup,
      lapsed: false,
    };
    this.write(holdingChange(key, holding));
    this.events.push({ type: pickup ? "granted" : "acquired", holding });
    return { holding, lapsed: lapsed.find((old) => old.owner !== owner) };
  }

  /** Takes in a holding that began in another store. It keeps its times, and gets a token. */
  restore(terms: Omit<Holding, "token" | "ticket" | "lapsed">): void {
    this.write(holdingChange(terms.key, { ...this.acquire(terms).holding, ...terms }));
  }

  renew(terms: Holding): Holding {
    const holding = { ...terms, renewedAt: this.now, expiresAt: this.now + termOf(terms) };
    this.write(holdingChange(holding.key, holding));
    this.events.push({ type: "renewed", holding });
    return holding;
  }

  end(holding: Holding, cause: HoldingEnd, forced?: Force): void {
    for (const id of [...this.table.nudgesByToken.get(holding.token)]) {
      this.write({ table: "nudge", id, value: null });
    }
    this.write(
      holdingChange(holding.key, cause === "expired" ? { ...holding, lapsed: true } : null),
    );
    this.events.push({ type: "ended", holding, cause, forced });
  }

  enqueue(
    { key, spelled, extent, owner, reason, ttlMs }: Request,
    maxWaitMs: number,
    joinedAt: number = this.now,
  ): Waiter {
    const times = { joinedAt, expiresAt: this.now + maxWaitMs };
    const waiter = {
      key,
      spelled,
      extent,
      owner,
      reason,
      ttlMs,
      ticket: this.nextToken(),
      ...times,
    };
    this.write(waiterChange(waiter.ticket, waiter));
    this.events.push({ type: "queued", waiter });
    return waiter;
  }

  dequeue(waiter: Waiter, cause: WaitEnd): void {
    this.write(waiterChange(waiter.ticket, null));
    this.events.push({ type: "dequeued", waiter, cause });
  }

  /** Tells a holder that `request` wants what it has, unless it has been told so already. */
  nudge(holding: Holding, request: Request, queued: boolean): void {
    const nudge = { token: holding.token, claimant: request.owner, queued };
    const id = nudgeId(nudge);
    if (this.table.nudges.has(id)) return;
    this.write({ table: "nudge", id, value: nudge });
    const { key, spelled, owner, reason, ttlMs } = request;
    this.events.push({
      type: "wanted",
      holding,
      by: { key, spelled, owner, reason, ttlMs },
      queued,
    });
  }

  /**
   * Grants every wait that only `freed` stood in the way of. One pass is enough: a waiter that
   * becomes a holder blocks exactly those that it blocked before.
   */
  grantAround(freed: Resource[]): Holding[] {
    if (this.table.waiters.size === 0) return [];
    const granted: Holding[] = [];
    // Everyone behind the first of a list is blocked by it.
    const candidates = new Set<Waiter>();
    for (const resource of freed) {
      for (const { waiters } of this.table.waitLists.index.near(resource)) {
        const [first] = waiters;
        if (first && !candidates.has(first) && overlaps(first, resource)) candidates.add(first);
      }
    }
    for (const waiter of [...candidates].sort((a, b) => a.ticket - b.ticket)) {
      if (this.table.isBlocked(waiter) || this.barred?.(waiter)) continue;
      this.write(waiterChange(waiter.ticket, null));
      granted.push(this.acquire(waiter, waiter.ticket).holding);
    }
    return granted;
  }

  /** The conflicting holders of other owners, then the first of their waits ahead of `ticket`. */
  blockersOf(request: Request, ticket: number = Number.POSITIVE_INFINITY): (Holding | Waiter)[] {
    return this.table.rivalsOf(request, ticket, 1).filter((rival) => overlaps(rival, request));
  }

  /** Following the clock keeps tokens rising even when a store is lost. */
  private nextToken(): number {
    return Math.max(this.table.lastToken + 1, this.now * 1000);
  }

  private write(change: ClaimChange): void {
    this.table.apply(change);
    this.changes.push(change);
  }
}
