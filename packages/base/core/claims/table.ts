import { DAY, DeadlineQueue, Multimap } from "../index.ts";
import { overlaps, type Resource, ResourceIndex } from "../resources/index.ts";
import { NewestHoldings } from "./newest.ts";
import type { ClaimChange, ClaimStatus, Holding, Request, Waiter, Wanted } from "./records.ts";
import { countAhead, listNameOf, type WaitList, WaitLists } from "./wait-lists.ts";

/** How long an ended claim is remembered by default. */
export const HISTORY_MS = 7 * DAY;

const ALL = Number.POSITIVE_INFINITY;

/** The first `most` waits of each list that come before `ticket`, in turn, but for `except`'s. */
function inTurn(lists: WaitList[], ticket: number, most: number, except?: string): Waiter[] {
  return lists
    .flatMap((list) => list.waiters.slice(0, Math.min(countAhead(list, ticket), most + 1)))
    .filter(({ owner }) => owner !== except)
    .sort((a, b) => a.ticket - b.ticket);
}

/** The claims of one scope, with their indexes. It holds no rule: see `rules.ts`. */
export class ClaimTable {
  /** The greatest token or ticket given so far. */
  lastToken = 0;
  readonly holdings = new Map<string, Holding>();
  readonly waiters = new Map<string, Waiter>();
  readonly wanted = new Map<string, Wanted>();
  private lapsedCount = 0;
  readonly holdingsByOwner = new Multimap<string, Holding>();
  readonly waitersByOwner = new Multimap<string, Waiter>();
  readonly waitersByKey = new Multimap<string, Waiter>();
  readonly wantedByToken = new Multimap<number, string>();
  readonly holdingIndex = new ResourceIndex<Holding>();
  readonly newest = new NewestHoldings(this.holdings);
  readonly waitLists = new WaitLists();
  readonly deadlines = new DeadlineQueue<Holding | Waiter>((record) =>
    "token" in record
      ? this.holdings.get(record.key) === record
      : this.waiters.get(String(record.ticket)) === record,
  );

  apply(change: ClaimChange): void {
    if (change.table === "holding") this.putHolding(change.id, change.value);
    else if (change.table === "waiter") this.putWaiter(change.id, change.value);
    else this.putWanted(change.id, change.value);
  }

  /** Moves every deadline by `ms`, in place: call it only while nothing else holds a record. */
  shift(ms: number): void {
    for (const holding of this.holdings.values()) holding.expiresAt += ms;
    for (const waiter of this.waiters.values()) waiter.expiresAt += ms;
    this.deadlines.shift(ms);
  }

  /** The unexpired holding with exactly this key. */
  live(key: string): Holding | undefined {
    const holding = this.holdings.get(key);
    return holding?.lapsed ? undefined : holding;
  }

  liveCount(): number {
    return this.holdings.size - this.lapsedCount;
  }

  /** All that `owner` holds or waits for. */
  of(owner: string): (Holding | Waiter)[] {
    return [...this.holdingsByOwner.get(owner), ...this.waitersByOwner.get(owner)];
  }

  /** Whether `owner` holds or waits for anything. */
  involves(owner: string): boolean {
    return this.holdingsByOwner.get(owner).size + this.waitersByOwner.get(owner).size > 0;
  }

  waitOf(owner: string, key: string): Waiter | undefined {
    const [ofOwner, ofKey] = [this.waitersByOwner.get(owner), this.waitersByKey.get(key)];
    for (const waiter of ofOwner.size < ofKey.size ? ofOwner : ofKey) {
      if (waiter.owner === owner && waiter.key === key) return waiter;
    }
    return undefined;
  }

  /** Live holdings that overlap `resource`, leaving out those of `except`. */
  holdersOf(resource: Resource, except?: string): Holding[] {
    return this.holdingIndex.overlapping(resource).filter((h) => !h.lapsed && h.owner !== except);
  }

  /** The first `most` waits that overlap `resource`, in turn, leaving out those of `except`. */
  waitersFor(resource: Resource, except?: string, most: number = ALL): Waiter[] {
    if (this.waiters.size === 0) return [];
    return inTurn(this.waitLists.index.overlapping(resource), ALL, most, except).slice(0, most);
  }

  /** From 1: its place among the waits of others that overlap it. */
  positionOf(waiter: Waiter): number {
    let position = 1;
    for (const list of this.waitLists.index.overlapping(waiter)) {
      const own = this.waitOf(waiter.owner, list.key);
      const ownIsAhead = own && own.ticket < waiter.ticket && listNameOf(own) === listNameOf(list);
      position += countAhead(list, waiter.ticket) - (ownIsAhead ? 1 : 0);
    }
    return position;
  }

  /**
   * Those who may block `request`: nearby holders, then at least the first `most` of each nearby list
   * that wait ahead of `ticket`. Whether each really overlaps is costly, and left to the caller.
   */
  rivalsOf(request: Request, ticket: number, most: number = ALL): (Holding | Waiter)[] {
    const { owner } = request;
    const holders = this.holdingIndex.near(request).filter((h) => h.owner !== owner && !h.lapsed);
    if (this.waiters.size === 0) return holders;
    return [...holders, ...inTurn(this.waitLists.index.near(request), ticket, most, owner)];
  }

  /** The first wait of each list that overlaps one of `resources`, in turn. It blocks the others. */
  nextInTurn(resources: Resource[]): Waiter[] {
    if (this.waiters.size === 0) return [];
    const firsts = new Set<Waiter>();
    for (const resource of resources) {
      for (const { waiters } of this.waitLists.index.near(resource)) {
        const [first] = waiters;
        if (first && !firsts.has(first) && overlaps(first, resource)) firsts.add(first);
      }
    }
    return [...firsts].sort((a, b) => a.ticket - b.ticket);
  }

  /** Whether another owner's holding, or wait ahead of `ticket`, overlaps `claim`. */
  isBlocked(claim: Holding | Waiter, ticket: number = claim.ticket): boolean {
    const isInTheWay = (other: Request): boolean =>
      other.owner !== claim.owner && overlaps(other, claim);
    return (
      this.holdingIndex.someNear(claim, (holding) => !holding.lapsed && isInTheWay(holding)) ||
      // An owner is in a list once, so one of the first two is another's.
      this.waitLists.index.someNear(claim, ({ waiters }) =>
        waiters.slice(0, 2).some((other) => other.ticket < ticket && isInTheWay(other)),
      )
    );
  }

  /** Who has `resource`, or failing that something that overlaps it. */
  statusOf(resource: Resource, mostWaiters: number = ALL): ClaimStatus {
    const holding = this.live(resource.key) ?? this.holdersOf(resource)[0] ?? null;
    return { holding, waiters: this.waitersFor(holding ?? resource, holding?.owner, mostWaiters) };
  }

  /** Makes every later token and ticket greater than `token`. */
  skipPast(token: number): void {
    this.lastToken = Math.max(this.lastToken, token);
  }

  private putHolding(key: string, holding: Holding | null): void {
    const old = this.holdings.get(key);
    this.lapsedCount += Number(holding?.lapsed ?? false) - Number(old?.lapsed ?? false);
    if (old) {
      this.holdingIndex.delete(old);
      this.holdingsByOwner.delete(old.owner, old);
    }
    if (!holding) return void this.holdings.delete(key);
    this.holdings.set(key, holding);
    this.holdingIndex.add(holding);
    this.newest.add(holding);
    if (!holding.lapsed) this.holdingsByOwner.add(holding.owner, holding);
    this.deadlines.add(holding.expiresAt + (holding.lapsed ? HISTORY_MS : 0), holding);
    this.skipPast(holding.token);
  }

  private putWaiter(id: string, waiter: Waiter | null): void {
    const old = this.waiters.get(id);
    if (old) {
      this.waitLists.delete(old);
      this.waitersByOwner.delete(old.owner, old);
      this.waitersByKey.delete(old.key, old);
    }
    if (!waiter) return void this.waiters.delete(id);
    this.waiters.set(id, waiter);
    this.waitLists.add(waiter);
    this.waitersByOwner.add(waiter.owner, waiter);
    this.waitersByKey.add(waiter.key, waiter);
    this.deadlines.add(waiter.expiresAt, waiter);
    this.skipPast(waiter.ticket);
  }

  private putWanted(id: string, wanted: Wanted | null): void {
    const old = this.wanted.get(id);
    if (old) this.wantedByToken.delete(old.token, id);
    if (!wanted) return void this.wanted.delete(id);
    this.wanted.set(id, wanted);
    this.wantedByToken.add(wanted.token, id);
  }
}
