import * as z from "zod";
import {
  type ClaimEvent,
  type Eviction,
  GIVEN,
  type Holding,
  isOfBoard,
  subjectOf,
  type Waiter,
} from "../../packages/base/core/claims/index.ts";
import { serverOf, threadOf } from "../../packages/base/core/index.ts";
import {
  type CloseReason,
  isClaimChange,
  type Mail,
  type PublicChange,
  type Welcome,
} from "../../packages/base/protocol/index.ts";
import type { Threads } from "../base/index.ts";
import type { Streams } from "../events/index.ts";
import type { Arrival, Connection, Link, LinkFeature } from "../link/index.ts";
import type { Store } from "../store/index.ts";
import { causesOfOrphans } from "./orphans.ts";
import type { SharedView } from "./view.ts";

const PROGRESS = "reconciling";
const progress = z.object({
  /** The relay has another store than the one with which this server last reconciled. */
  isNewStore: z.boolean(),
  /** It is at other URLs, where even the same store may be a copy of the relay's files. */
  isElsewhere: z.boolean().optional(),
  /** The last mail that gave a claim. A repeat must not bring back one that has ended since. */
  lastGiven: z.number(),
});
type Progress = z.infer<typeof progress>;

interface ReconcilerNeeds {
  store: Store;
  threads: Threads;
  link: Link;
  shared: SharedView;
  streams: Streams;
}

/**
 * Keeps this server's shared claims in agreement with the relay. The relay is right about what was
 * gained or lost, and this server about what its threads still want.
 */
export class ClaimReconciler implements LinkFeature {
  /** From the backlog. Each may be about a grant that only reconciling will store. */
  private wanted: ClaimEvent[] = [];
  /** The backlog from its first given claim on, whose times mean nothing until the clock is known. */
  private deferred: [ClaimEvent, mailId: number][] = [];
  private progress: Progress;

  constructor(private readonly parts: ReconcilerNeeds) {
    this.progress = parts.store.readMeta(PROGRESS, progress) ?? { isNewStore: false, lastGiven: 0 };
  }

  onWelcome(_welcome: Welcome, { isAnotherStore, isElsewhere }: Arrival): void {
    this.wanted = [];
    this.deferred = [];
    if (isElsewhere) this.save({ ...this.progress, isElsewhere });
    if (!isAnotherStore) return;
    this.save({ isNewStore: true, lastGiven: 0 });
    // An old copy may hold a grant that ran out long ago, and went to another thread.
    // Elsewhere its holdings count for nothing either: the last store may be in use, and end them.
    this.giveUp("vanished", isElsewhere);
  }

  onMail(mail: Mail, isBacklog: boolean, _connection: Connection, id: number): void {
    if (mail.type !== "event") return;
    const { event } = mail;
    if (!isBacklog) this.follow(event, id);
    else if (event.type === "wanted") this.wanted.push(event);
    // A grant that waited in the mail may have run out since. Reconciling finds those that have not.
    else if (event.type === "granted" && !isGiven(event)) return;
    else if (isGiven(event) || this.deferred.length > 0) this.deferred.push([event, id]);
    else this.follow(event, id);
  }

  reconcile(connection: Connection, atRelay: PublicChange[]): void {
    const { link, shared } = this.parts;
    const { own, mirror } = shared;
    const isSameStore = !this.progress.isNewStore && !this.progress.isElsewhere;
    shared.settleAll();
    for (const [event, mailId] of this.deferred.splice(0)) this.follow(event, mailId);
    if (!isSameStore) this.save({ isNewStore: false, lastGiven: this.progress.lastGiven });
    const holdings = new Map<number, Holding>();
    const waiters = new Map<number, Waiter>();
    const listedTokens = new Set<number>();
    for (const { table, value } of atRelay.filter(isClaimChange)) {
      if (value && table === "holding") listedTokens.add(value.token);
      if (!value || serverOf(value.owner) !== link.server) continue;
      if (table === "holding") holdings.set(value.token, value);
      else waiters.set(value.ticket, value);
      own.confirm(value);
    }

    for (const stored of [...own.table.holdings.values()]) {
      const holding = take(holdings, stored.token);
      // The store mails every end but one: that by its holder's own call, whose reply was lost.
      // One that is listed under another owner was left behind by a take-over.
      const wasHandedIn = isOfBoard(stored.key) && isSameStore && !listedTokens.has(stored.token);
      if (!holding) own.end(stored, wasHandedIn ? "released" : "vanished");
      else if (holding.expiresAt !== stored.expiresAt) own.hold(holding);
    }
    const grants = new Map([...holdings.values()].map((holding) => [holding.ticket, holding]));
    for (const stored of [...own.table.waiters.values()]) {
      const waiter = take(waiters, stored.ticket);
      const granted = take(holdings, grants.get(stored.ticket)?.token ?? 0);
      if (waiter) own.wait(waiter);
      else if (granted) own.hold(granted, "granted");
      else own.dequeue(stored, "vanished");
    }
    for (const event of this.wanted.splice(0)) own.follow(event);
    mirror.replace(atRelay);

    // The rest are orphans. Waits go first, or withdrawing a holding could grant it to one of them.
    const orphans = [...waiters.values(), ...holdings.values()];
    if (orphans.length === 0) return;
    const causeOf = causesOfOrphans(this.parts.streams.events);
    for (const claim of orphans) own.withdraw(claim, connection, causeOf(claim));
  }

  onChange(change: PublicChange): void {
    if (isClaimChange(change)) this.parts.shared.mirror.apply(change);
  }

  onClose({ cause, holdsNothing = false }: CloseReason): void {
    if (cause === "revoked") this.giveUp("revoked", holdsNothing);
    if (cause === "name_taken") this.giveUp("displaced", true);
  }

  onDisconnect(): void {
    this.parts.shared.settleAll();
    this.parts.shared.mirror.replace([]);
  }

  private follow(event: ClaimEvent, mailId: number): void {
    const { threads, link, shared } = this.parts;
    if (!isGiven(event)) return shared.own.follow(event);
    if (mailId <= this.progress.lastGiven) return;
    this.save({ ...this.progress, lastGiven: mailId });
    // In an old copy, it may have ended long ago and gone to another thread.
    if (this.progress.isNewStore) return;
    const claim = subjectOf(event);
    if (threads.isAtWork(threadOf(claim.owner))) shared.own.adopt(event);
    else shared.own.withdraw(claim, link.up);
  }

  private save(latest: Progress): void {
    this.progress = latest;
    this.parts.store.writeMeta(PROGRESS, latest);
  }

  /** Ends every shared wait here, and the holdings too if `all`. */
  private giveUp(cause: Eviction | "vanished", all: boolean): void {
    const { own } = this.parts.shared;
    for (const waiter of [...own.table.waiters.values()]) own.dequeue(waiter, cause);
    if (all) for (const holding of [...own.table.holdings.values()]) own.end(holding, cause);
  }
}

/** Whether mail brings a lease or a wait that was passed on, or moved with its project. */
function isGiven(event: ClaimEvent): boolean {
  if (event.type === "granted") return event.holding.ticket === GIVEN;
  return event.type === "acquired" || event.type === "queued";
}

function take<K, V>(map: Map<K, V>, key: K): V | undefined {
  const value = map.get(key);
  map.delete(key);
  return value;
}
