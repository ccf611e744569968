import {
  type ClaimChange,
  type ClaimEvent,
  ClaimTable,
  type Eviction,
  type Force,
  GIVEN,
  type Holding,
  type HoldingEnd,
  holdingChange,
  isTold,
  type Request,
  UNDISCLOSED,
  type WaitEnd,
  type Waiter,
  type Withdrawal,
  waiterChange,
} from "../../packages/base/core/claims/index.ts";
import { Multimap, SECOND, threadOf } from "../../packages/base/core/index.ts";
import { Alarm, type Cancel, Emitter, ignore } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Connection, Link } from "../link/index.ts";
import { ClaimRows, type Store } from "../store/index.ts";
import { answers, Intents } from "./intents.ts";

/** A holder is told this long before the relay could give its claim away. */
const MARGIN_MS = 100;
/** A wait keeps its intent for up to this long. Beside a longer wait, the sync of its grant is nothing. */
const INTENT_KEPT_MS = SECOND;

type Ceiling = Pick<Holding, "key" | "owner" | "expiresAt">;

/** The relay is told neither the words of a thread that has not joined, nor where a path's clone is. */
export function withWordsOf<Claim extends Request>(
  { spelled, reason, extent }: Request,
  heard: Claim,
): Claim {
  if (heard.extent) {
    return { ...heard, spelled, extent: { ...heard.extent, counterpart: extent?.counterpart } };
  }
  return heard.reason === UNDISCLOSED ? { ...heard, spelled, reason } : heard;
}

/**
 * The shared holdings and waits of this server's threads. One counts once it is stored here: the
 * relay's copy of anything else is an orphan, and reconciling withdraws it. A claim that is in doubt
 * stands here as a wait, so it keeps local claims out, and ends with a notice.
 */
export class OwnClaims {
  readonly changed = new Emitter<ClaimEvent>();
  readonly table = new ClaimTable();
  readonly intents: Intents;
  /** By key: the soonest that each unanswered claim could expire, if the relay has applied it. */
  private readonly ceilings = new Multimap<string, Ceiling>();
  private readonly departures = new Multimap<string, symbol>();
  /** Waits that ran out while the relay could still say whether it granted them first. */
  private overdue: Waiter[] = [];
  private readonly rows: ClaimRows;
  private readonly store: Store;
  private readonly alarm: Alarm;
  private readonly intentsAlarm: Alarm;

  constructor(
    base: Foundation,
    private readonly link: Link,
  ) {
    this.rows = new ClaimRows(base.store, "own");
    for (const change of this.rows.load()) this.table.apply(change);
    this.store = base.store;
    this.intents = new Intents(base.store, link.checkpoint);
    let placeholder = GIVEN;
    for (const { seenToken, lastToken, ...doubt } of this.intents.inDoubt) {
      const ticket = this.table.waitOf(doubt.owner, doubt.key)?.ticket ?? --placeholder;
      this.table.apply(waiterChange(ticket, { ...doubt, ticket }));
    }
    this.intentsAlarm = new Alarm(base.clock, () => this.dropIntentsOfWaits());
    this.alarm = new Alarm(base.clock, () => this.catchUp());
    this.alarm.within(0);
    link.changed.on(() => this.catchUp());
  }

  /** Ends what has run out by this server's own count, and returns the table. */
  catchUp(): ClaimTable {
    const { table } = this;
    if (table.holdings.size + table.waiters.size === 0) return table;
    const now = this.link.checkpoint.relayClock.now() + MARGIN_MS;
    for (let due = table.deadlines.takeDue(now); due; due = table.deadlines.takeDue(now)) {
      if ("token" in due) this.end(due, "expired");
      else this.overdue.push(due);
    }
    this.overdue = this.overdue.filter((one) => table.waiters.get(String(one.ticket)) === one);
    if (this.link.state !== "connected") {
      for (const waiter of this.overdue.splice(0)) this.dequeue(waiter, "expired");
    }
    this.alarm.within(table.deadlines.next() - now);
    return table;
  }

  /** For a claim that has its `limit`, and is about to be asked for. A repeat gets no intent. */
  intend(request: Request): void {
    const { owner, key } = request;
    const unanswered = [...this.ceilings.get(key)].filter((one) => one.owner === owner);
    const isRepeat = unanswered.length > 1 || this.table.waitOf(owner, key) !== undefined;
    if (isRepeat || this.table.live(key)?.owner === owner) this.intents.drop(request);
    else this.intents.add(request);
  }

  /** Runs `store`, which stores `claim`. Nobody need wait for that sync if an intent covers it. */
  storeAnswer(claim: Holding | Waiter, store: () => void): void {
    if (this.intents.covers(claim)) this.store.lazily(store);
    else store();
  }

  /** Stores a holding as the relay has it. `type` is how it came to be so, if that is news. */
  hold(heard: Holding, type?: "acquired" | "renewed" | "granted"): void {
    // It is not kept, but its caller sees the token, so no later store may give that out again.
    if (this.isDeparting(heard.owner)) return this.link.checkpoint.noteToken(heard.token);
    let holding = this.withWords(heard);
    for (const { owner, expiresAt } of this.ceilings.get(heard.key)) {
      if (owner === holding.owner && expiresAt < holding.expiresAt) {
        holding = { ...holding, expiresAt };
      }
    }
    if (this.table.waiters.has(String(holding.ticket))) {
      this.write(waiterChange(holding.ticket, null));
    }
    this.write(holdingChange(holding.key, holding));
    this.intents.drop(holding);
    if (type) this.changed.emit({ type, holding });
  }

  /** Puts back what was kept from the relay, if the claim is ours. */
  withWords<Claim extends Holding | Waiter>(heard: Claim): Claim {
    if (heard.reason !== UNDISCLOSED && !heard.extent) return heard;
    const holding = this.table.live(heard.key);
    const stored =
      "token" in heard && holding?.token === heard.token
        ? holding
        : this.table.waiters.get(String(heard.ticket));
    return stored ? withWordsOf(stored, heard) : heard;
  }

  /**
   * For a request that sets a holding's ttl, and whose reply may be lost: until this is cancelled,
   * the holding is stored with no more than that. Undefined if it had more. Ask again once the
   * shorter time is on disk.
   */
  limit(owner: string, key: string, ttlMs: number): Cancel | undefined {
    const expiresAt = Math.floor(this.link.checkpoint.relayClock.earliest()) + ttlMs;
    const holding = this.table.live(key);
    if (holding?.owner === owner && expiresAt < holding.expiresAt) {
      return void this.hold({ ...holding, expiresAt });
    }
    const ceiling = { key, owner, expiresAt };
    this.ceilings.add(key, ceiling);
    return (): void => this.ceilings.delete(key, ceiling);
  }

  /** Until it is cancelled, what the relay says of `owner` is from before it left, and is dropped. */
  expectDeparture(owner: string): Cancel {
    const departure = Symbol();
    this.departures.add(owner, departure);
    return (): void => this.departures.delete(owner, departure);
  }

  isDeparting(owner: string): boolean {
    return this.departures.get(owner).size > 0;
  }

  wait(waiter: Waiter): void {
    if (this.isDeparting(waiter.owner)) return;
    const known = this.table.waiters.has(String(waiter.ticket));
    this.write(waiterChange(waiter.ticket, this.withWords(waiter)));
    this.intents.awaitGrant(waiter);
    this.intentsAlarm.within(INTENT_KEPT_MS);
    if (!known) this.changed.emit({ type: "queued", waiter });
  }

  /** If the relay's claim is one that was in doubt, it takes the place of its stand-in. */
  confirm(heard: Holding | Waiter): void {
    const doubt = this.intents.doubtAbout(heard);
    const standIn = doubt && this.table.waitOf(heard.owner, heard.key);
    if (!standIn || (standIn.ticket !== heard.ticket && !answers(heard, doubt))) return;
    const claim = withWordsOf(standIn, heard);
    this.intents.drop(standIn);
    if (standIn.ticket !== claim.ticket) this.write(waiterChange(standIn.ticket, null));
    if ("token" in claim) this.hold(claim, claim.ticket === 0 ? "acquired" : "granted");
    else this.wait(claim);
  }

  /** Follows an event that the relay mailed. One about what was never stored, or has ended, is dropped. */
  follow(event: ClaimEvent): void {
    if ("waiter" in event) {
      const waiter = this.table.waiters.get(String(event.waiter.ticket));
      if (waiter && event.type === "dequeued") this.dequeue(waiter, event.cause);
    } else if (event.type === "granted") {
      if (!this.table.waiters.has(String(event.holding.ticket))) return;
      this.storeAnswer(event.holding, () => this.hold(event.holding, "granted"));
      // It may have run out on its way here.
      this.catchUp();
    } else {
      const holding = this.table.live(event.holding.key);
      if (holding?.token !== event.holding.token) return;
      if (event.type === "ended") this.end(holding, event.cause, event.forced);
      // The relay mails it again until it is on disk.
      if (event.type === "wanted")
        this.store.lazily(() => this.changed.emit({ ...event, holding }));
    }
  }

  /** Stores what a shared board did, though no stored wait may have led to it. */
  adopt(event: ClaimEvent): void {
    if (event.type === "queued") return this.wait(event.waiter);
    if ("cause" in event || event.type === "wanted") return this.follow(event);
    const stored = this.table.live(event.holding.key);
    const isKnown = stored?.token === event.holding.token;
    // One thread of this server passed it to another, and the mail is ahead of the reply.
    if (stored && !isKnown) this.end(stored, "released");
    if (!isKnown || event.type === "renewed") this.hold(event.holding, event.type);
  }

  /** Ends what `owner` has under `key`, and returns it. */
  release(owner: string, key: string): Holding | Waiter | undefined {
    const holding = this.table.live(key);
    if (holding?.owner === owner) {
      this.end(holding, "released");
      return holding;
    }
    const waiter = this.table.waitOf(owner, key);
    if (waiter) this.dequeue(waiter, "released");
    return waiter;
  }

  /** Has the relay end a claim that is not stored here. Without a connection, reconciling will. */
  withdraw(
    { owner, key }: Holding | Waiter,
    connection: Connection | undefined,
    cause: Withdrawal = "withdrawn",
  ): void {
    const settle = (reply: null | undefined): void => {
      // A lease that was passed to its owner meanwhile has gone in its place.
      const holding = this.table.live(key);
      if (reply === null && holding?.owner === owner) this.end(holding, "vanished");
    };
    connection
      ?.request({ op: "withdraw", thread: threadOf(owner), key, cause }, settle)
      .catch(ignore);
  }

  /** Ends everything that `owner` has, and returns it. */
  evict(owner: string, cause: Eviction): (Holding | Waiter)[] {
    const holdings = [...this.table.holdingsByOwner.get(owner)];
    const waiters = [...this.table.waitersByOwner.get(owner)];
    for (const holding of holdings) this.end(holding, cause);
    for (const waiter of waiters) this.dequeue(waiter, cause);
    for (const intent of this.intents.all()) if (intent.owner === owner) this.intents.drop(intent);
    return [...holdings, ...waiters];
  }

  end(holding: Holding, cause: HoldingEnd, forced?: Force): void {
    this.write(holdingChange(holding.key, null));
    this.changed.emit({ type: "ended", holding, cause, forced });
  }

  dequeue(waiter: Waiter, cause: WaitEnd): void {
    this.write(waiterChange(waiter.ticket, null));
    const event = { type: "dequeued", waiter, cause } as const;
    // Its thread may have been answered that it holds the claim.
    const mayHaveHeld = this.intents.drop(waiter) && isTold(event);
    this.changed.emit(mayHaveHeld ? { ...event, cause: "in-doubt" } : event);
  }

  close(): void {
    this.alarm.stop();
    this.intentsAlarm.stop();
  }

  private dropIntentsOfWaits(): void {
    for (const intent of this.intents.all()) {
      const isStored =
        this.table.waitOf(intent.owner, intent.key) && !this.intents.inDoubt.has(intent);
      if (isStored) this.store.lazily(() => this.intents.drop(intent));
    }
  }

  private write(change: ClaimChange): void {
    const { table } = this;
    const { checkpoint } = this.link;
    table.apply(change);
    this.rows.apply(change);
    checkpoint.noteToken(table.lastToken);
    if (change.value) {
      this.alarm.within(table.deadlines.next() - MARGIN_MS - checkpoint.relayClock.now());
    }
  }
}
