import type { ClaimTable, Holding, Waiter } from "../../packages/base/core/claims/index.ts";
import { BusError } from "../../packages/base/core/index.ts";
import { overlaps, type Resource } from "../../packages/base/core/resources/index.ts";
import type { ScopeFlags } from "../../packages/base/protocol/index.ts";
import type { Sleepers } from "../../packages/base/system/index.ts";
import type { Call, Caller, Foundation } from "../base/index.ts";
import type { LocalClaims, Scope, ScopeRule, Target } from "../claims/index.ts";
import type { Link } from "../link/index.ts";
import type { SharedView } from "../shared-claims/index.ts";

// Which claim a caller means by what it typed.

export interface ClaimNeeds extends Foundation {
  link: Link;
  claims: LocalClaims;
  shared: SharedView;
  sharedScope: Scope;
  scopeRule: ScopeRule;
  /** The calls of `watch` that are open. */
  watchers: Sleepers;
  /** For a resource that is not to be claimed, but leased: the command that leases it. */
  leaseCommand(spelled: string, caller: Caller): string | undefined;
}

export type ClaimCall = Call<ClaimNeeds>;

type Typed = ScopeFlags & { resource: string };

const RELATIVE_PATH = /^path:\s*[^\s/~]/i;

/** The caller as an owner in a scope, and the table with its claims. */
export function placeIn(call: ClaimCall, shared: boolean): { owner: string; table: ClaimTable } {
  const { services } = call;
  return shared
    ? { owner: services.shared.addressOf(call.thread()), table: services.shared.own.table }
    : { owner: call.thread(), table: services.claims.table };
}

/** Whether the caller holds or waits for exactly this. */
export function isOwn({ resource: { key }, shared }: Target, call: ClaimCall): boolean {
  const { owner, table } = placeIn(call, shared);
  return table.live(key)?.owner === owner || table.waitOf(owner, key) !== undefined;
}

/** What this server knows of a scope without asking the relay. Its own claims come first. */
export function tablesOf({ claims, shared: view }: ClaimNeeds, shared: boolean): ClaimTable[] {
  return shared ? [view.own.catchUp(), view.mirror.table] : [claims.catchUp()];
}

export function knownHolders(services: ClaimNeeds, { resource, shared }: Target): Holding[] {
  return tablesOf(services, shared).flatMap((table) => table.holdersOf(resource));
}

/** What a new claim would be on. */
export async function namedTarget(typed: Typed, call: ClaimCall): Promise<Target> {
  const resource = await call.resource(typed.resource, typed.shared);
  return { resource, shared: call.services.scopeRule.isShared(resource, typed) };
}

/** A key and its token name a holding as it was listed, which takes none of the caller's files. */
export function forcedTarget(
  typed: Typed & { token?: number | undefined },
  call: ClaimCall,
): Target | Promise<Target> {
  for (const shared of [false, true].filter((one) => !(one ? typed.local : typed.shared))) {
    for (const table of tablesOf(call.services, shared)) {
      const resource = table.live(typed.resource);
      if (resource && resource.token === typed.token) return { resource, shared };
    }
  }
  return namedTarget(typed, call);
}

/**
 * The caller's own claim, in either scope. The key that a spelling gives changes when a worktree is
 * removed, a link is moved, a remote is added or `defaultRepo` is set. So a claim is also found by
 * how it was spelled.
 */
export async function ownTarget(typed: Typed, call: ClaimCall): Promise<Target> {
  const takenAsTyped = (): Target | undefined => {
    const found = [false, true]
      .filter((shared) => !(shared ? typed.local : typed.shared))
      .flatMap((shared) => {
        const { owner, table } = placeIn(call, shared);
        return table.of(owner).map((resource) => ({ resource, shared }));
      })
      .filter(({ resource }) => resource.spelled === typed.resource.trim());
    return found.length === 1 ? found[0] : undefined;
  };
  let resource: Resource;
  try {
    resource = await call.resource(typed.resource, typed.shared);
  } catch (error) {
    const taken = error instanceof BusError && takenAsTyped();
    if (taken) return taken;
    throw error;
  }
  const candidates = call.services.scopeRule.candidates(resource, typed);
  const own = candidates.find((target) => isOwn(target, call));
  if (own) return own;
  const taken = takenAsTyped();
  return taken && meansTheSame(resource, taken) ? taken : candidates[0];
}

/** In another repository, the same relative path is another file. */
function meansTheSame({ key, spelled, extent }: Resource, taken: Target): boolean {
  if (!RELATIVE_PATH.test(spelled)) return true;
  const inClone = taken.shared && taken.resource.extent?.counterpart?.key;
  return !!inClone && [key, extent?.counterpart?.key].includes(inClone);
}

/** A claim that overlaps `target` under another key: the caller's own, if it has one. */
export function claimNear(
  target: Target,
  call: ClaimCall,
): { claim: Holding | Waiter; own: boolean } | undefined {
  const { resource, shared } = target;
  const { owner, table } = placeIn(call, shared);
  const holdings = knownHolders(call.services, target);
  const isOther = ({ key }: Resource): boolean => key !== resource.key;
  const waits = [...table.waitersByOwner.get(owner)].filter((wait) => overlaps(wait, resource));
  const own = [...holdings, ...waits].find((claim) => claim.owner === owner && isOther(claim));
  const claim = own ?? holdings.find(isOther);
  return claim && { claim, own: own !== undefined };
}
