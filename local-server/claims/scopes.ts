import type {
  ClaimOutcome,
  ClaimRequest,
  ClaimStatus,
  ClaimTable,
  HeartbeatOutcome,
  Holding,
  ReleaseOutcome,
} from "../../packages/base/core/claims/index.ts";
import type { Resource } from "../../packages/base/core/resources/index.ts";
import type { Emitter } from "../../packages/base/system/index.ts";

/** A thread that has a resource in the other scope, and so keeps the rest of this server from it. */
export interface Obstacle extends Resource, Pick<Holding, "owner" | "reason" | "expiresAt"> {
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

/** What the local scope must know of the shared one. None of it asks the relay. */
export interface KnownSharedClaims {
  /** Of this server's threads. */
  own: { table: ClaimTable; catchUp(): ClaimTable };
  /** Of other servers' threads. It may be behind. */
  mirror: { table: ClaimTable };
  /** Fires with a resource that may have become free, or with null for any. */
  freed: Emitter<Resource | null>;
  addressOf(thread: string): string;
  obstacleTo(resource: Resource, thread: string): Obstacle | undefined;
}

/** A claim's outcome when the other scope is in its way. */
export interface Barred {
  result: "barred";
  obstacle: Obstacle;
}

export interface ScopeStatus extends ClaimStatus {
  /** The relay's store and clock, for a shared claim. */
  store?: string;
  now?: number;
}

export const BEFORE_THE_RELAY =
  "this was stored before the relay answered, so it does not say what followed there";

type Soon<T> = T | Promise<T>;

/** A release of another's holding: of whichever there is, or only of the one with `token`. */
export interface Forcing {
  reason: string;
  token?: number | undefined;
}

/** Where claims are settled. Owners are given as threads of this server. */
export interface Scope {
  claim(request: ClaimRequest): Soon<ClaimOutcome | Barred>;
  heartbeat(thread: string, resource: Resource): Soon<HeartbeatOutcome>;
  /** A shared release is stored here before the relay answers, and calls `stored` at that moment. */
  release(
    thread: string,
    resource: Resource,
    force: Forcing | null,
    stored?: (result: "released" | "left") => void,
  ): Soon<ReleaseOutcome>;
  lease(resource: Resource): Soon<ScopeStatus>;
}
