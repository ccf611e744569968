import {
  type ClaimOutcome,
  type ClaimRequest,
  type ClaimStatus,
  type CycleLink,
  type HeartbeatOutcome,
  type Holding,
  isOfBoard,
  needsJoin,
  type ReleaseOutcome,
  type Request,
  UNDISCLOSED,
  type Waiter,
} from "../../packages/base/core/claims/index.ts";
import { BusError, LONGEST_CLAIM_MS, Multimap, messageOf } from "../../packages/base/core/index.ts";
import { crossingPart, type Resource } from "../../packages/base/core/resources/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { Threads } from "../base/index.ts";
import {
  type Barred,
  cycleAcrossScopes,
  type Forcing,
  type LocalClaims,
  obstacleIn,
  type Scope,
  type ScopeStatus,
} from "../claims/index.ts";
import type { Link } from "../link/index.ts";
import type { Store } from "../store/index.ts";
import { withWordsOf } from "./own-claims.ts";
import type { SharedView, Unsettled } from "./view.ts";

interface SharedScopeNeeds {
  store: Store;
  threads: Threads;
  link: Link;
  membership: { requireJoined(thread: string): void };
  shared: SharedView;
  claims: LocalClaims;
}

/** Exit 69 would promise that the caller holds nothing. */
function stillInDoubt(spelled: string, error: unknown): BusError {
  return new BusError(
    "internal",
    `you may or may not have ${spelled}: this server stopped while the relay had your claim, and ` +
      `${messageOf(error)}. Claim it again when the relay is back, or release it`,
    { outcome: "unknown" },
  );
}

/** Claims that the relay settles. Each answer is fresh, and it or its intent is stored here first. */
export class SharedScope implements Scope {
  /** By key, the releases that the relay has yet to answer. */
  private readonly releasing = new Multimap<string, { thread: string }>();

  constructor(private readonly parts: SharedScopeNeeds) {}

  /** Reconciling withdraws what a first try may have gained, so a second starts afresh. */
  claim(request: ClaimRequest): Promise<ClaimOutcome | Barred> {
    return this.parts.link.repeating(() => this.tryClaim(request));
  }

  heartbeat(thread: string, resource: Resource): Promise<HeartbeatOutcome> {
    return this.parts.link.repeating(() => this.tryHeartbeat(thread, resource));
  }

  release(
    thread: string,
    resource: Resource,
    force: Forcing | null,
    stored?: (result: "released" | "left") => void,
  ): Promise<ReleaseOutcome> {
    const { link } = this.parts;
    let ended: Holding | Waiter | undefined;
    const noting = (claim: Holding | Waiter): void => {
      // It was stored by a late answer, and an earlier release is on its way to end it.
      if ([...this.releasing.get(resource.key)].some((one) => one.thread === thread)) return;
      ended = claim;
      stored?.("token" in claim ? "released" : "left");
    };
    const once = (): Promise<ReleaseOutcome> =>
      ended ? this.outcomeOfRelease(ended) : this.tryRelease(thread, resource, force, noting);
    // A repeat would force out the next holder.
    return force ? once() : link.repeating(once);
  }

  async lease(resource: Resource): Promise<ScopeStatus> {
    try {
      return this.withWords(await this.parts.link.read({ op: "lease", ...crossingPart(resource) }));
    } catch (error) {
      if (!(error instanceof BusError) || error.code === "forbidden") throw error;
      throw new BusError("blind", `lease is blind: ${error.message}`);
    }
  }

  private async tryClaim(request: ClaimRequest): Promise<ClaimOutcome | Barred> {
    const { link, shared } = this.parts;
    const { owner: thread, key, spelled, extent, reason, ttlMs, maxWaitMs } = request;
    this.requireClaimant(thread, key);
    // Nothing may come between this check and the request, so a wait for the link repeats it.
    const obstacle = obstacleIn(this.parts.claims.catchUp(), request, thread);
    if (obstacle) return { result: "barred", obstacle };
    const owner = shared.addressOf(thread);
    const connection = link.up;
    if (!connection) {
      await link.ready().catch((error: unknown) => {
        throw shared.own.intents.doubtAbout({ owner, key }) ? stillInDoubt(spelled, error) : error;
      });
      return this.tryClaim(request);
    }

    const cycleOf = (ticket?: number): CycleLink[] | undefined =>
      cycleAcrossScopes(this.parts.claims.catchUp(), shared, { ...request, owner }, ticket);
    const cycle = maxWaitMs !== null && cycleOf();
    if (cycle) return { result: "deadlock", cycle };
    const waitedBefore = shared.own.table.waitOf(owner, key) !== undefined;
    const liftLimit = shared.own.limit(owner, key, ttlMs);
    if (!liftLimit) {
      await this.parts.store.durable();
      return this.tryClaim(request);
    }
    const asked = this.ask({ key, spelled, extent, owner, reason }, ttlMs + (maxWaitMs ?? 0));
    const words = {
      spelled: extent ? key : this.disclose(thread, spelled, key),
      reason: this.disclose(thread, reason),
    };
    shared.own.intend({ ...request, owner });
    const outcome = await connection
      .request(
        { op: "claim", thread, ...crossingPart(request), ...words, ttlMs, maxWaitMs },
        (reply) => {
          liftLimit();
          if (reply) this.storeOutcome(reply, { ...request, owner });
          asked.inFlight = false;
          if (!connection.closeReason) shared.settle(asked);
        },
      )
      .catch((error: unknown) => {
        // The refusal waits for this sync, so no restart takes up what the relay may have granted.
        shared.own.intents.drop(asked);
        throw error;
      });
    // A local wait that began meanwhile did not know of this one.
    const isNewWait = outcome.result === "waiting" && !waitedBefore;
    const closed = isNewWait && cycleOf(outcome.waiter.ticket);
    if (closed) {
      await this.tryRelease(thread, request, null);
      return { result: "deadlock", cycle: closed };
    }
    return "waiters" in outcome ? this.withWords(outcome) : outcome;
  }

  private async tryHeartbeat(thread: string, resource: Resource): Promise<HeartbeatOutcome> {
    const { link, shared, claims } = this.parts;
    // A path covers what it did when it was claimed, whatever it is now.
    const claimed = shared.own.table.live(resource.key) ?? resource;
    const { key, spelled, extent } = claimed;
    this.requireClaimant(thread, key);
    const connection = link.up;
    if (!connection) {
      await link.ready();
      return this.tryHeartbeat(thread, resource);
    }
    // The claim may have run out here and let a local one in, while the relay still has it.
    if (obstacleIn(claims.catchUp(), claimed, thread)) {
      const holder = shared.mirror.table.live(key)?.owner ?? null;
      return { result: "not_held", holder, expired: false };
    }
    const owner = shared.addressOf(thread);
    const asked = this.ask({ key, spelled, extent, owner, reason: "heartbeat" }, LONGEST_CLAIM_MS);
    const outcome = await connection.request({ op: "heartbeat", thread, key }, (reply) => {
      if (reply && reply.result !== "not_held") this.store(reply.result, reply.holding);
      shared.own.catchUp();
      // Unlike a claim, a heartbeat that is lost leaves no orphan.
      shared.settle(asked);
    });
    return "waiters" in outcome ? this.withWords(outcome) : outcome;
  }

  private async tryRelease(
    thread: string,
    { key }: Resource,
    force: Forcing | null,
    stored?: (claim: Holding | Waiter) => void,
  ): Promise<ReleaseOutcome> {
    const { link, shared } = this.parts;
    const { reason: forceReason = null, token } = force ?? {};
    this.requireClaimant(thread, key);
    if (!link.up) await link.ready().catch(ignore);
    const owner = shared.addressOf(thread);
    const connection = link.up;
    // Forgotten first: if the relay never hears of this, reconciling withdraws the claim.
    // But one who forces out a holder keeps its place in the list, and may be granted the claim.
    const keepsPlace = forceReason !== null && shared.own.table.waitOf(owner, key) !== undefined;
    let released = keepsPlace && connection ? undefined : shared.own.release(owner, key);
    if (released && ("token" in released || forceReason === null)) stored?.(released);
    try {
      if (!connection) throw link.failure();
      const why = isOfBoard(key) ? forceReason : forceReason && this.disclose(thread, forceReason);
      const request = { op: "release", thread, key, forceReason: why, token } as const;
      if (!force) this.releasing.add(key, request);
      return await connection.request(request, (reply) => {
        this.releasing.delete(key, request);
        if (reply?.result !== "released" || reply.forcedFrom === null) {
          released = shared.own.release(owner, key) ?? released;
        }
      });
    } catch (error) {
      if (!released || !(error instanceof BusError) || error.code !== "unavailable") throw error;
      shared.unsettle(released);
      const outcome = "You no longer hold it, and the release completes when the relay is back";
      throw new BusError(error.code, `${error.message}. ${outcome}`);
    }
  }

  /** For a release that ended its claim here, and then lost its connection. */
  private async outcomeOfRelease(ended: Holding | Waiter): Promise<ReleaseOutcome> {
    const { link } = this.parts;
    if (!("token" in ended)) return link.afterReconciling({ result: "left", grantedTo: [] });
    // It may have run out, or been forced, before the relay heard of its release.
    const cause = await this.causeOfEnd(ended);
    if (cause === "released") return { result: cause, forcedFrom: null, grantedTo: [] };
    const { holding } = await link.read({ op: "lease", ...crossingPart(ended), mostWaiters: 0 });
    return { result: "not_held", holder: holding?.owner ?? null, expired: cause === "expired" };
  }

  private async causeOfEnd(holding: Holding): Promise<string | undefined> {
    const search = { resource: crossingPart(holding), thread: holding.owner, limit: 1 };
    for (let before: number | undefined; before !== 0; ) {
      const page = await this.parts.link.read({ op: "history", ...search, before });
      const last = page.entries.find(({ entry }) => entry.token === holding.token);
      if (last) return last.entry.cause;
      before = page.before;
    }
    return undefined;
  }

  private requireClaimant(thread: string, key: string): void {
    const { link, threads, membership } = this.parts;
    if (needsJoin(key)) return membership.requireJoined(thread);
    link.requireConfigured();
    if (!threads.isActive(thread)) throw new BusError("forbidden", `${thread} has ended`);
  }

  /** The relay learns a thread's own words only once it has joined. */
  private disclose(thread: string, words: string, instead: string = UNDISCLOSED): string {
    return this.parts.threads.isJoined(thread) ? words : instead;
  }

  private withWords<Heard extends ClaimStatus>(heard: Heard): Heard {
    const { own } = this.parts.shared;
    const waiters = heard.waiters.map((waiter) => own.withWords(waiter));
    return { ...heard, holding: heard.holding && own.withWords(heard.holding), waiters };
  }

  private storeOutcome(reply: ClaimOutcome, asked: Request): void {
    const { store, shared } = this.parts;
    const { own } = shared;
    if (reply.result === "held") {
      own.storeAnswer(reply.holding, () => this.store("held", withWordsOf(asked, reply.holding)));
    } else if (reply.result === "waiting") {
      own.storeAnswer(reply.waiter, () => own.wait(withWordsOf(asked, reply.waiter)));
    } else if (reply.result === "contended") this.store("contended", reply.holding);
    else store.lazily(() => own.intents.drop(asked));
    // It may have run out on its way here, and that notice must not be written lazily.
    own.catchUp();
  }

  private store(result: "held" | "contended", holding: Holding): void {
    const { own } = this.parts.shared;
    const known = own.table.live(holding.key)?.token === holding.token;
    own.hold(holding, known ? (result === "held" ? "renewed" : undefined) : "acquired");
  }

  private ask(claim: Omit<Unsettled, "expiresAt">, longestMs: number): Unsettled {
    const expiresAt = this.parts.link.checkpoint.relayClock.now() + longestMs;
    const asked = { ...claim, expiresAt, inFlight: true };
    this.parts.shared.unsettle(asked);
    return asked;
  }
}
