import type { Holding, Waiter } from "../../packages/core/claims/records.ts";
import type { ClaimTable } from "../../packages/core/claims/table.ts";
import { BusError } from "../../packages/core/errors.ts";
import type { Resource } from "../../packages/core/resources/resource.ts";
import type { Call } from "../call.ts";

// Which claim a caller means by what it typed, when it renews or ends one.

const RELATIVE_PATH = /^path:\s*[^\s/~]/i;

/** The caller as an owner in a scope, and the table with its claims. */
function placeIn(call: Call, shared: boolean): { owner: string; table: ClaimTable } {
  const { services } = call;
  return shared
    ? { owner: services.shared.addressOf(call.thread()), table: services.shared.own.table }
    : { owner: call.thread(), table: services.claims.table };
}

/**
 * A spelling's key changes when a worktree is removed, a link is moved or `defaultRepo` is set.
 * The words that took a claim still name it then.
 */
export async function ownResource(typed: string, shared: boolean, call: Call): Promise<Resource> {
  const takenAsTyped = (): Resource | undefined => {
    const { owner, table } = placeIn(call, shared);
    const found = table.of(owner).filter(({ spelled }) => spelled === typed.trim());
    return found.length === 1 ? found[0] : undefined;
  };
  let resource: Resource;
  try {
    resource = await call.resource(typed, shared);
  } catch (error) {
    const taken = error instanceof BusError && takenAsTyped();
    if (taken) return taken;
    throw error;
  }
  const { owner, table } = placeIn(call, shared);
  const isOwn =
    table.holdings.get(resource.key)?.owner === owner || table.waitOf(owner, resource.key);
  // In another repository, the same relative path is another file.
  if (isOwn || RELATIVE_PATH.test(resource.spelled)) return resource;
  return takenAsTyped() ?? resource;
}

/** A claim that overlaps `resource` under another key: the caller's own, if it has one. */
export function claimNear(
  resource: Resource,
  shared: boolean,
  call: Call,
): { claim: Holding | Waiter; own: boolean } | undefined {
  const { owner, table } = placeIn(call, shared);
  const tables = shared ? [table, call.services.shared.mirror.table] : [table];
  const holdings = tables.flatMap((one) => one.holdersOf(resource));
  const isOther = ({ key }: Resource): boolean => key !== resource.key;
  const own = [...holdings, ...table.waitersFor(resource)].find(
    (claim) => claim.owner === owner && isOther(claim),
  );
  const claim = own ?? holdings.find(isOther);
  return claim && { claim, own: own !== undefined };
}
