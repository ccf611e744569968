import {
  type ClaimTable,
  type CycleLink,
  findCycle,
  type Holding,
  type Request,
  type Waiter,
} from "../../packages/base/core/claims/index.ts";
import { isRemote, threadOf } from "../../packages/base/core/index.ts";
import type { KnownSharedClaims } from "./scopes.ts";

/**
 * The cycle of local and shared waits that `request` closes, which neither scope's rules can see.
 * An owner with an `@` is in the shared scope. `ticket` is for a wait that has begun already.
 */
export function cycleAcrossScopes(
  local: ClaimTable,
  view: KnownSharedClaims,
  request: Request,
  ticket?: number,
): CycleLink[] | undefined {
  const shared = [view.own.table, view.mirror.table];
  const [table, other] = isRemote(request.owner)
    ? [view.own.table, local]
    : [local, view.own.table];
  if (other.waiters.size === 0) return undefined;
  const { owner, key } = request;
  const beginsNoWait = table.live(key)?.owner === owner || table.waitOf(owner, key);
  if (ticket === undefined && beginsNoWait) return undefined;

  const namesOf = (name: string): [string, ...string[]] => {
    const [thread, address] = [threadOf(name), view.addressOf(threadOf(name))];
    return name === thread || name === address ? [thread, address] : [name];
  };
  const rivalsOf = (wait: Request, before: number): (Holding | Waiter)[] => {
    if (isRemote(wait.owner)) {
      return shared
        .flatMap((one) => one.rivalsOf(wait, before))
        .sort((a, b) => a.ticket - b.ticket);
    }
    // A shared holder keeps a local waiter from its turn too.
    const barring = shared.flatMap((one) => one.holdersOf(wait, view.addressOf(wait.owner)));
    return [...barring, ...local.rivalsOf(wait, before)];
  };
  const cycle = findCycle({ tables: [local, ...shared], namesOf, rivalsOf }, request, ticket);
  // The relay judges a cycle of shared waits alone, as the copy of them here may be behind.
  return cycle?.every((link) => isRemote(link.owner)) ? undefined : cycle;
}
