import * as z from "zod";
import {
  type ClaimChange,
  type ClaimEvent,
  ClaimTable,
  type Eviction,
  type Holding,
  holdingChange,
  rules,
  Step,
  type Waiter,
  waiterChange,
} from "../../packages/base/core/claims/index.ts";
import { LONGEST_CLAIM_MS } from "../../packages/base/core/index.ts";
import type { Resource } from "../../packages/base/core/resources/index.ts";
import { Alarm, Emitter } from "../../packages/base/system/index.ts";
import type { ClockSteps, Foundation, Thread } from "../base/index.ts";
import { ClaimRows } from "../store/index.ts";
import { cycleAcrossScopes } from "./cycles.ts";
import type { Barred, Forcing, KnownSharedClaims, Scope, ScopeStatus } from "./scopes.ts";

/** No token that was given is above this. */
export const LAST_TOKEN = "last token";

/** Why the claims of a thread that is no longer active end. */
export function evictionOf({ state }: Thread): Eviction | undefined {
  return state === "active" ? undefined : `thread-${state}`;
}

/** The local scope: the rules of `core` on a table in memory, with each step written to SQLite. */
export class LocalClaims implements Scope {
  readonly changed = new Emitter<ClaimEvent>();
  /** Read it after `decide`, which ends what is overdue. Change it only through `decide`. */
  readonly table = new ClaimTable();
  private readonly rows: ClaimRows;
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly shared: KnownSharedClaims,
    readonly clockSteps: ClockSteps,
  ) {
    this.rows = new ClaimRows(base.store, "local");
    this.table.lastToken = base.store.readMeta(LAST_TOKEN, z.number()) ?? 0;
    for (const change of this.rows.load()) this.table.apply(change);
    this.alarm = new Alarm(base.clock, () => this.catchUp());
    clockSteps.stepped.on((stepMs) => this.retime(({ expiresAt }) => expiresAt + stepMs));
    shared.freed.on((resource) => this.reconsider(resource));
  }

  /** Does what fell due while no server ran. Call it once everything that listens is built. */
  start(): void {
    const now = this.clockSteps.now();
    // The clock may have been set back across a reboot, unseen. No claim gets more than its ttl.
    this.retime((claim) =>
      Math.min(claim.expiresAt, now + ("token" in claim ? claim.ttlMs : LONGEST_CLAIM_MS)),
    );
    this.reconsider(null);
    this.catchUp();
  }

  decide<T>(rule: (step: Step) => T, now: number = this.clockSteps.now()): T {
    const step = new Step(this.table, now, this.isBarred);
    const outcome = step.run(rule);
    if (step.changes.length > 0) this.store(step.changes);
    this.alarm.within(this.table.deadlines.next() - step.now);
    for (const event of step.events) this.changed.emit(event);
    return outcome;
  }

  /** Ends what is overdue, and returns the table. */
  catchUp(): ClaimTable {
    return this.decide((step) => step.table);
  }

  claim(request: rules.ClaimRequest): rules.ClaimOutcome | Barred {
    const { owner, key } = request;
    this.shared.own.catchUp();
    const obstacle = this.shared.obstacleTo(request, owner);
    // A thread that is already on the wait list is barred at its grant instead.
    if (obstacle && !this.catchUp().waitOf(owner, key)) {
      return { result: "barred", obstacle };
    }
    const cycle =
      request.maxWaitMs !== null && cycleAcrossScopes(this.catchUp(), this.shared, request);
    if (cycle) return { result: "deadlock", cycle };
    const outcome = this.decide((step) => rules.claim(step, request));
    if (outcome.result === "waiting" || outcome.result === "busy") {
      outcome.holding ??= obstacle?.holding ?? null;
    }
    return outcome;
  }

  heartbeat(thread: string, { key }: Resource): rules.HeartbeatOutcome {
    return this.decide((step) => rules.heartbeat(step, thread, key));
  }

  release(thread: string, { key }: Resource, force: Forcing | null): rules.ReleaseOutcome {
    return this.decide((step) =>
      rules.release(step, thread, key, force?.reason ?? null, force?.token),
    );
  }

  lease(resource: Resource): ScopeStatus {
    return this.catchUp().statusOf(resource);
  }

  /** Whether anyone holds or waits for exactly `key`. */
  isClaimed(key: string): boolean {
    return this.table.live(key) !== undefined || this.table.waitersByKey.get(key).size > 0;
  }

  /** Ends the claims and waits of a thread that is no longer active. */
  evictIfEnded(thread: Thread): void {
    const cause = evictionOf(thread);
    if (cause) this.decide((step) => rules.evict(step, [thread.name], cause));
  }

  /**
   * Other servers know nothing of a local claim, so the relay may give one of them the same resource.
   * The local holdings that `yields` picks then end.
   */
  giveWayTo(winner: Holding, yields: (holding: Holding) => boolean): void {
    if (this.table.holdersOf(winner).some(yields))
      this.decide((step) => rules.overrule(step, winner, yields));
  }

  /** Makes every later token greater than `token`. */
  skipPast(token: number): void {
    this.table.skipPast(token);
    this.saveLastToken();
  }

  close(): void {
    this.alarm.stop();
  }

  private retime(expiryOf: (claim: Holding | Waiter) => number): void {
    const { table } = this;
    const live = [...table.holdings.values()].filter(({ lapsed }) => !lapsed);
    const claims = [...live, ...table.waiters.values()];
    const changes = claims.flatMap((claim): ClaimChange[] => {
      const expiresAt = expiryOf(claim);
      if (expiresAt === claim.expiresAt) return [];
      if ("token" in claim) return [holdingChange(claim.key, { ...claim, expiresAt })];
      return [waiterChange(claim.ticket, { ...claim, expiresAt })];
    });
    for (const change of changes) table.apply(change);
    if (changes.length > 0) this.store(changes);
    else if (claims.length > 0) this.clockSteps.save();
  }

  private store(changes: ClaimChange[]): void {
    for (const change of changes) this.rows.apply(change);
    this.base.store.beforeCommit(this.saveLastToken);
    this.clockSteps.save();
  }

  /** The shared scope let go of `resource`, or of anything when it is null. */
  private reconsider(resource: Resource | null): void {
    if (this.table.waiters.size === 0) return;
    this.decide((step) =>
      step.grantAround(resource ? [resource] : [...this.table.waiters.values()]),
    );
  }

  private readonly isBarred = (waiter: Waiter): boolean =>
    this.shared.obstacleTo(waiter, waiter.owner) !== undefined;

  private readonly saveLastToken = (): void =>
    this.base.store.writeMeta(LAST_TOKEN, this.table.lastToken);
}
