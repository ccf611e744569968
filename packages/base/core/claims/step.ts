import { assert } from "../index.ts";
import { overlaps, type Resource } from "../resources/index.ts";
import {
  type ClaimChange,
  type ClaimEvent,
  durationOf,
  type Force,
  type Holding,
  type HoldingEnd,
  holdingChange,
  isTaskWait,
  type Request,
  subjectOf,
  type WaitEnd,
  type Waiter,
  waiterChange,
  wantedId,
} from "./records.ts";
import type { ClaimTable } from "./table.ts";

/** Leaves out whatever else the object has, which must not be stored with it. */
function requestOf({ key, spelled, extent, owner, reason, ttlMs }: Request): Request {
  return { key, spelled, extent, owner, reason, ttlMs };
}

/**
 * One moment in the life of a table. The rules change the table through it, and it collects what
 * the caller must store, as one write, before it answers or tells anyone.
 */
export class Step {
  readonly changes: ClaimChange[] = [];
  readonly events: ClaimEvent[] = [];
  /** The waiters whose turn had come, but whom `isBarred` held back. */
  private readonly heldBack: Waiter[] = [];
  private readonly tokenBefore: number;

  /** Ends whatever ran out by `now`, so that no rule ever sees an overdue record. */
  constructor(
    readonly table: ClaimTable,
    readonly now: number,
    /** Whether something outside the table, such as the other scope, keeps a waiter from its turn. */
    private readonly isBarred?: (waiter: Waiter) => boolean,
  ) {
    this.tokenBefore = table.lastToken;
    const freed: Resource[] = [];
    for (let due = table.deadlines.takeDue(now); due; due = table.deadlines.takeDue(now)) {
      if (!("token" in due)) this.dequeue(due, "expired");
      else if (due.lapsed) this.write(holdingChange(due.key, null));
      else this.end(due, "expired");
      freed.push(due);
    }
    this.grantAround(freed);
  }

  /** Runs a rule, and asserts the invariants on what this step has changed. */
  run<T>(rule: (step: Step) => T): T {
    const outcome = rule(this);
    const freed: Resource[] = [];
    for (const event of this.events) {
      if (event.type === "acquired" || event.type === "granted") this.assertFair(event.holding);
      else if (event.type === "ended" || event.type === "dequeued") freed.push(subjectOf(event));
    }
    for (const waiter of this.table.nextInTurn(freed)) {
      const hasToWait = this.table.isBlocked(waiter) || this.heldBack.includes(waiter);
      assert(hasToWait || isTaskWait(waiter), "nobody waits for a free resource");
    }
    return outcome;
  }

  /** Starts a holding. Returns it with the expired holding that it replaces, if any. */
  acquire(request: Request, ticket: number = 0): { holding: Holding; lapsed: Holding | undefined } {
    assert(!this.table.live(request.key), "a holding ends before the next begins");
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
      expiresAt: this.now + durationOf({ ttlMs, pickup }),
      pickup,
      lapsed: false,
    };
    this.write(holdingChange(key, holding));
    this.events.push({ type: pickup ? "granted" : "acquired", holding });
    return { holding, lapsed: lapsed.find((old) => old.owner !== owner) };
  }

  /** Takes in a holding that began in another store. It keeps its times, and gets a token. */
  restore(old: Omit<Holding, "token" | "ticket" | "lapsed">): void {
    this.write(holdingChange(old.key, { ...this.acquire(old).holding, ...old }));
  }

  renew(renewal: Holding): Holding {
    const holding = { ...renewal, renewedAt: this.now, expiresAt: this.now + durationOf(renewal) };
    this.write(holdingChange(holding.key, holding));
    this.events.push({ type: "renewed", holding });
    return holding;
  }

  end(holding: Holding, cause: HoldingEnd, forced?: Force): void {
    for (const id of [...this.table.wantedByToken.get(holding.token)]) {
      this.write({ table: "wanted", id, value: null });
    }
    this.write(
      holdingChange(holding.key, cause === "expired" ? { ...holding, lapsed: true } : null),
    );
    this.events.push({ type: "ended", holding, cause, forced });
  }

  enqueue(request: Request, maxWaitMs: number, joinedAt: number = this.now): Waiter {
    const expiresAt = this.now + maxWaitMs;
    const waiter = { ...requestOf(request), ticket: this.nextToken(), joinedAt, expiresAt };
    this.write(waiterChange(waiter.ticket, waiter));
    this.events.push({ type: "queued", waiter });
    return waiter;
  }

  /** Changes what a waiter asks for. It keeps its place. */
  requeue(waiter: Waiter): Waiter {
    this.write(waiterChange(waiter.ticket, waiter));
    return waiter;
  }

  /** Ends a wait with a holding, which its owner has yet to confirm. */
  grant(waiter: Waiter, request: Request = waiter): Holding {
    this.write(waiterChange(waiter.ticket, null));
    return this.acquire(request, waiter.ticket).holding;
  }

  dequeue(waiter: Waiter, cause: WaitEnd): void {
    this.write(waiterChange(waiter.ticket, null));
    this.events.push({ type: "dequeued", waiter, cause });
  }

  /** Tells a holder that `request` wants what it has, unless it has been told so already. */
  tellHolder(holding: Holding, request: Request, queued: boolean): void {
    const wanted = { token: holding.token, claimant: request.owner, queued };
    const id = wantedId(wanted);
    if (this.table.wanted.has(id)) return;
    this.write({ table: "wanted", id, value: wanted });
    this.events.push({ type: "wanted", holding, by: requestOf(request), queued });
  }

  /**
   * Grants every wait that only `freed` stood in the way of. One pass is enough: a waiter that
   * becomes a holder blocks exactly those that it blocked before.
   */
  grantAround(freed: Resource[]): Holding[] {
    const granted: Holding[] = [];
    for (const waiter of this.table.nextInTurn(freed)) {
      if (isTaskWait(waiter) || this.table.isBlocked(waiter)) continue;
      if (this.isBarred?.(waiter)) this.heldBack.push(waiter);
      else granted.push(this.grant(waiter));
    }
    return granted;
  }

  /** The conflicting holders of other owners, then the first of their waits ahead of `ticket`. */
  blockersOf(request: Request, ticket: number = Number.POSITIVE_INFINITY): (Holding | Waiter)[] {
    return this.table.rivalsOf(request, ticket, 1).filter((rival) => overlaps(rival, request));
  }

  private assertFair(holding: Holding): void {
    const { table } = this;
    const { key, owner, token, ticket } = holding;
    assert(token > this.tokenBefore && Number.isSafeInteger(token), "tokens rise");
    // The rule may have ended it again.
    if (table.live(key)?.token !== token) return;
    assert(table.holdersOf(holding, owner).length === 0, "overlapping resources have one holder");
    assert(!table.isBlocked(holding, ticket || token), "nobody passes an earlier waiter");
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
