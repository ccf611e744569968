import { isRemote } from "../index.ts";
import { overlaps } from "../resources/index.ts";
import { type Holding, isTaskWait, type Request, type Waiter } from "./records.ts";
import type { ClaimTable } from "./table.ts";
import { listNameOf } from "./wait-lists.ts";

/** `owner` waits for `resource`, and the owner of the next link is in its way. */
export interface CycleLink {
  owner: string;
  resource: string;
}

/** Who waits for whom, in one scope or in both. */
interface WaitGraph {
  tables: ClaimTable[];
  /** Each name that an owner has in those tables. The first stands for all. */
  namesOf(owner: string): [string, ...string[]];
  /** Those who block a wait with this ticket if they overlap it, the last in turn last. */
  rivalsOf(wait: Request, ticket: number): (Holding | Waiter)[];
}

export function graphOf(table: ClaimTable): WaitGraph {
  return {
    tables: [table],
    namesOf: (owner: string): [string] => [owner],
    rivalsOf: (wait: Request, ticket: number): (Holding | Waiter)[] => table.rivalsOf(wait, ticket),
  };
}

/** The shortest cycle that `request` closes by waiting with `ticket`, if there is one. */
export function findCycle(
  graph: WaitGraph,
  request: Request,
  ticket: number = Number.POSITIVE_INFINITY,
): CycleLink[] | undefined {
  const [claimant] = graph.namesOf(request.owner);
  if (!mayBeAwaited(graph, claimant)) return undefined;

  // A breadth-first search: each owner reached, with the wait that it blocks. The map is the queue.
  const reached = new Map<string, Request>();
  // A waiter's blockers include those of the waiters ahead of it, so a long list is read once.
  const readUpTo = new Map<string, number>();
  const reachBlockers = (wait: Request, ticket: number): void => {
    for (const rival of graph.rivalsOf(wait, ticket).toReversed()) {
      const [owner] = graph.namesOf(rival.owner);
      if (!reached.has(owner) && overlaps(rival, wait)) reached.set(owner, wait);
    }
  };
  reachBlockers(request, ticket);
  for (const owner of reached.keys()) {
    if (owner === claimant) return traceBack(graph, reached, claimant);
    for (const wait of claimsOf(graph, owner, "waitersByOwner").flatMap((waits) => [...waits])) {
      const list = `${isRemote(wait.owner) ? "shared" : "local"} ${listNameOf(wait)}`;
      if (isTaskWait(wait) || wait.ticket < (readUpTo.get(list) ?? 0)) continue;
      readUpTo.set(list, wait.ticket);
      reachBlockers(wait, wait.ticket);
    }
  }
  return undefined;
}

function claimsOf(
  { tables, namesOf }: WaitGraph,
  owner: string,
  index: "holdingsByOwner" | "waitersByOwner",
): ReadonlySet<Holding | Waiter>[] {
  return namesOf(owner).flatMap((name) => tables.map((table) => table[index].get(name)));
}

/** A cycle needs somebody behind the claimant. Most have nobody, and are spared the search. */
function mayBeAwaited(graph: WaitGraph, owner: string): boolean {
  const { tables } = graph;
  const isAwaited = (claim: Holding | Waiter): boolean =>
    tables.some(({ waitLists }) =>
      waitLists.index
        .near(claim)
        .some(({ waiters }) => "token" in claim || (waiters.at(-1)?.ticket ?? 0) > claim.ticket),
    );
  // An owner with more claims than there are waits is quicker to search for than to check.
  const waits = tables.reduce((sum, { waiters }) => sum + waiters.size, 0);
  return [
    ...claimsOf(graph, owner, "holdingsByOwner"),
    ...claimsOf(graph, owner, "waitersByOwner"),
  ].some((claims) => claims.size > waits || [...claims].some(isAwaited));
}

function traceBack(graph: WaitGraph, reached: Map<string, Request>, claimant: string): CycleLink[] {
  const cycle: CycleLink[] = [];
  for (let wait = reached.get(claimant); wait; ) {
    cycle.unshift({ owner: wait.owner, resource: wait.spelled });
    const [owner] = graph.namesOf(wait.owner);
    wait = owner === claimant ? undefined : reached.get(owner);
  }
  return cycle;
}
