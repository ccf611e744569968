import { overlaps } from "../resources/overlap.ts";
import type { Holding, Request, Waiter } from "./records.ts";
import type { Step } from "./step.ts";

/** `owner` waits for `resource`, and the owner of the next link is in its way. */
export interface CycleLink {
  owner: string;
  resource: string;
}

/** The shortest cycle that `request` would close by waiting behind `blockers`, if there is one. */
export function findCycle(
  step: Step,
  request: Request,
  blockers: (Holding | Waiter)[],
): CycleLink[] | undefined {
  const { holdingsByOwner, waitersByOwner } = step.table;
  const claimant = request.owner;
  if (holdingsByOwner.get(claimant).size + waitersByOwner.get(claimant).size === 0) {
    return undefined;
  }

  // Each owner reached, with the wait that it stands in the way of. The loop sees later entries.
  const reached = new Map<string, Request>();
  // A waiter's blockers include those of the waiters ahead of it, so a long list is read once.
  const readUpTo = new Map<string, number>();
  const reach = (found: (Holding | Waiter)[], wait: Request): void => {
    for (const { owner } of found.toReversed()) if (!reached.has(owner)) reached.set(owner, wait);
  };
  reach(blockers, request);
  for (const owner of reached.keys()) {
    if (owner === claimant) return traceBack(reached, claimant);
    for (const wait of waitersByOwner.get(owner)) {
      const list = `${wait.extent?.shape} ${wait.key}`;
      if (wait.ticket < (readUpTo.get(list) ?? 0)) continue;
      readUpTo.set(list, wait.ticket);
      const rivals = step.rivalsOf(wait, wait.ticket);
      reach(
        rivals.filter((rival) => !reached.has(rival.owner) && overlaps(rival, wait)),
        wait,
      );
    }
  }
  return undefined;
}

function traceBack(reached: Map<string, Request>, claimant: string): CycleLink[] {
  const cycle: CycleLink[] = [];
  for (let wait = reached.get(claimant); wait; wait = reached.get(wait.owner)) {
    cycle.unshift({ owner: wait.owner, resource: wait.spelled });
    if (wait.owner === claimant) break;
  }
  return cycle;
}
