import type { Holding, Standing } from "../../packages/base/core/claims/records.ts";
import {
  type ClaimOutcome,
  type ClaimRequest,
  claim,
  type HeartbeatOutcome,
  heartbeat,
  type ReleaseOutcome,
  release,
} from "../../packages/base/core/claims/rules.ts";
import type { ClaimTable } from "../../packages/base/core/claims/table.ts";
import type { Resource } from "../../packages/base/core/resources/resource.ts";
import type { SharedView } from "../shared-claims/view.ts";
import { cycleAcrossScopes } from "./cycles.ts";
import type { LocalClaims } from "./local-claims.ts";

/** A thread that has a name in the other scope. On one server that keeps everyone else out. */
export interface Obstacle extends Pick<Holding, "owner" | "reason" | "expiresAt"> {
  how: "holds" | "waits for" | "is asking for";
  holding: Holding | null;
}

/** The first holder or waiter in `table`, other than `owner`, that overlaps `resource`. */
export function obstacleIn(
  table: ClaimTable,
  resource: Resource,
  owner: string,
): Obstacle | undefined {
  const [holding] = table.holdersOf(resource, owner);
  if (holding) return { ...holding, how: "holds", holding };
  const [waiter] = table.waitersFor(resource, owner, 1);
  return waiter && { ...waiter, how: "waits for", holding: null };
}

export interface Barred {
  result: "barred";
  obstacle: Obstacle;
}

export interface Lease extends Standing {
  /** The relay's store and clock, for a shared claim. */
  store?: string;
  now?: number;
}

export const BEFORE_THE_RELAY =
  "this was stored before the relay answered, so it does not say what followed there";

type Soon<T> = T | Promise<T>;

/** Where claims are settled. Owners are given as threads of this server. */
export interface Scope {
  claim(request: ClaimRequest): Soon<ClaimOutcome | Barred>;
  heartbeat(thread: string, resource: Resource): Soon<HeartbeatOutcome>;
  /** `stored` is called along with the change here, where the outcome is still to come after that. */
  release(
    thread: string,
    resource: Resource,
    forceReason: string | null,
    stored?: (result: "released" | "left") => void,
  ): Soon<ReleaseOutcome>;
  lease(resource: Resource): Soon<Lease>;
}

export class LocalScope implements Scope {
  constructor(
    private readonly claims: LocalClaims,
    private readonly shared: SharedView,
  ) {}

  claim(request: ClaimRequest): ClaimOutcome | Barred {
    const { owner, key } = request;
    this.shared.own.catchUp();
    const obstacle = this.shared.obstacleTo(request, owner);
    // A thread that is already on the wait list is barred at its grant instead.
    if (obstacle && !this.claims.catchUp().waitOf(owner, key)) {
      return { result: "barred", obstacle };
    }
    const cycle =
      request.maxWaitMs !== null && cycleAcrossScopes(this.claims.catchUp(), this.shared, request);
    if (cycle) return { result: "deadlock", cycle };
    const outcome = this.claims.decide((step) => claim(step, request));
    if (outcome.result === "waiting" || outcome.result === "busy") {
      outcome.holding ??= obstacle?.holding ?? null;
    }
    return outcome;
  }

  heartbeat(thread: string, { key }: Resource): HeartbeatOutcome {
    return this.claims.decide((step) => heartbeat(step, thread, key));
  }

  release(thread: string, { key }: Resource, forceReason: string | null): ReleaseOutcome {
    return this.claims.decide((step) => release(step, thread, key, forceReason));
  }

  lease(resource: Resource): Lease {
    return this.claims.catchUp().standing(resource);
  }
}
