import { BusError, messageOf } from "../packages/core/errors.ts";
import type { Hello, Item, LinkRequest } from "../packages/protocol/link.ts";
import { Alarm } from "../packages/system/alarm.ts";
import type { Clock } from "../packages/system/clock.ts";
import { deferred } from "../packages/system/deferred.ts";
import { backlogFor } from "./backlog.ts";
import { Fanout } from "./fanout.ts";
import { tokenNameOf } from "./former-homes.ts";
import { Journal } from "./journal/journal.ts";
import type { Recovered } from "./journal/recover.ts";
import type { Store } from "./journal/store.ts";
import { beginTerm, isBehind, seal } from "./lineage.ts";
import { admit, imposeEmbargo, revoke } from "./membership.ts";
import type { Meter } from "./meter.ts";
import type { Stamp } from "./outbox.ts";
import { handleRequest } from "./requests.ts";
import type { Session } from "./session.ts";
import type { SharedState } from "./state.ts";
import { Transaction } from "./transaction.ts";

/** Joining a wait list waits this long for the release that often follows, to share its sync. */
const WAIT_LINGER_MS = 2;
const BOOKKEEPING_LINGER_MS = 50;
/** While claims are live the time is journalled this often, which bounds what a failover adds. */
const TICK_MS = 30_000;
/** A wall clock this far from the term's own has been stepped, or the machine has slept. */
const CLOCK_STEP_MS = 5_000;
/** For this long into a term, a name is kept for the home that had it, which is reconnecting. */
const NAME_KEPT_MS = 3_000;

export interface TermOptions {
  store: Store;
  clock: Clock;
  recovered: Recovered;
  batchBytes: number;
  meter?: Meter | undefined;
  /** Called before a server's first epoch is committed. */
  meet(server: string): void;
}

export interface TermEnd {
  why: string;
  /** A server has seen batches that this store lacks: it was restored from an old copy. */
  rolledBack: boolean;
}

/**
 * One relay's time as the active one. It starts by winning a slot of the journal and ends at the
 * first doubt, dropping its state and its connections, so recovery has one path.
 */
export class Term {
  readonly state: SharedState;
  readonly store: Store;
  readonly sessions = new Map<string, Session>();
  /** True once the first batch is won, false if the term ends before that. */
  readonly won: Promise<boolean>;
  private readonly ending = deferred<TermEnd>();
  readonly ended: Promise<TermEnd> = this.ending.promise;
  private over = false;
  /** Fails each `run` that is still waiting. */
  private readonly uncommitted = new Set<(why: string) => void>();
  private committedAt: number;
  private readonly id: string;
  private readonly startedAt: number;
  /** The servers that have connected in this term. */
  private readonly admitted = new Set<string>();
  private readonly clockOffset: number;
  private readonly journal: Journal;
  private readonly fanout: Fanout;
  private readonly alarm: Alarm;

  constructor(private readonly options: TermOptions) {
    const { store, clock, recovered, batchBytes } = options;
    this.state = recovered.state;
    this.store = store;
    this.clockOffset = clock.wall() - clock.steady();
    this.id = clock.randomId();
    this.startedAt = this.now();
    this.committedAt = this.startedAt;
    this.fanout = new Fanout(clock);
    this.alarm = new Alarm(clock, () => this.tick());
    const failed = (error: unknown): void => this.end(messageOf(error));
    this.journal = new Journal({
      store,
      clock,
      recovered,
      batchBytes,
      meter: options.meter,
      now: () => this.now(),
      failed,
    });

    const isNew = recovered.stateBatch === 0;
    if (!isNew) this.journal.shift(this.now() - this.state.replayedAt);
    const first = this.run((txn) => {
      beginTerm(txn, this.id, recovered.lastBatch + 1);
      imposeEmbargo(txn, isNew ? store.awaited : []);
    });
    this.won = first.then(
      () => !this.endIfSealed(),
      () => false,
    );
  }

  /** Follows the steady clock, so a step in the wall clock expires nothing. */
  now(): number {
    return Math.floor(this.clockOffset + this.options.clock.steady());
  }

  stamp(): Stamp {
    return { now: this.now(), batch: this.journal.lastBatch };
  }

  /** Changes the state outside any connection. Resolves once that is committed. */
  run<T>(work: (txn: Transaction) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const fail = (why: string): void => reject(new BusError("unavailable", why));
      if (this.over) return void this.ended.then(({ why }) => fail(why));
      const txn = new Transaction(this.state, this.now(), null);
      const result = work(txn);
      this.uncommitted.add(fail);
      this.commit(txn, 0, () => {
        this.uncommitted.delete(fail);
        resolve(result);
      });
    });
  }

  async revoke(server: string, revokedAt: number, release: boolean): Promise<void> {
    const session = this.sessions.get(server);
    const cutOff = session && session.issuedAt <= revokedAt ? session : undefined;
    await this.run((txn) => revoke(txn, server, revokedAt, release));
    // Its notices went out with the commit, ahead of this.
    cutOff?.end("revoked", `the token of ${server} was revoked`);
    session?.end("unavailable", "this server must reconcile again");
  }

  admit(session: Session, hello: Hello, space: string): void {
    const { server } = session;
    if (this.isRevoked(session)) {
      const owners = [...this.state.claims.holdingsByOwner.keys()];
      const holdsNothing = !owners.some((owner) => tokenNameOf(owner) === server);
      return session.end("revoked", `the token of ${server} was revoked`, { holdsNothing });
    }
    const earlier = this.sessions.get(server);
    const isOtherHome = (this.state.server(server).home ?? hello.home) !== hello.home;
    if (isOtherHome && earlier) {
      const remedy = "each machine needs a token with a name of its own";
      return session.end("name_taken", `another home is connected as ${server}: ${remedy}`);
    }
    if (isOtherHome && !this.admitted.has(server) && this.now() < this.startedAt + NAME_KEPT_MS) {
      return session.end("unavailable", `the home that was ${server} may be about to reconnect`);
    }
    this.admitted.add(server);
    // Closed before the new epoch starts, so no request of an older epoch is ever served.
    earlier?.end("unavailable", "a newer connection from this home took over");
    this.sessions.set(server, session);
    this.guard(() => {
      this.options.meet(server);
      const txn = new Transaction(this.state, this.now(), server);
      const { id: term, store } = this;
      const outdated = isBehind(this.state, store.id, hello.seen);
      admit(txn, server, hello);
      // A deposed relay also finds itself behind, but it cannot commit this.
      if (outdated) seal(txn, server);
      const welcome = { type: "welcome", server, space, store: store.id, term } as const;
      const backlog = backlogFor(this.state, welcome);
      this.commit(txn, 0, () => {
        if (outdated) this.endIfSealed();
        if (session.closed) return;
        session.outbox.begin(backlog);
        this.fanout.readers.add(session);
      });
    });
  }

  /** Calls `answered` as the answer leaves. */
  serve(session: Session, request: LinkRequest, answered: () => void): void {
    if (!this.isRevoked(session)) this.guard(() => this.answer(session, request, answered));
  }

  forget(session: Session): void {
    if (this.sessions.get(session.server) === session) this.sessions.delete(session.server);
    this.fanout.readers.delete(session);
  }

  /** Answers what has been decided, then ends. */
  drain(why: string): Promise<TermEnd> {
    this.journal.afterCommits(() => this.end(why));
    return this.ended;
  }

  end(why: string, rolledBack: boolean = false): void {
    if (this.over) return;
    this.over = true;
    this.journal.close();
    this.fanout.stop();
    this.alarm.stop();
    for (const session of this.sessions.values()) session.end("unavailable", why);
    for (const fail of this.uncommitted) fail(why);
    this.ending.resolve({ why, rolledBack });
  }

  private answer(session: Session, request: LinkRequest, answered: () => void): void {
    const { server } = session;
    const txn = new Transaction(this.state, this.now(), server);
    const isOnline = (name: string): boolean => this.sessions.has(name);
    this.options.meter?.served(request.op);
    let item: Item;
    let lingerMs =
      request.op === "confirm" || request.op === "receipts" ? BOOKKEEPING_LINGER_MS : 0;
    try {
      const value = handleRequest(request.op, request, {
        txn,
        server,
        store: this.store.id,
        isOnline,
      });
      if (value !== null && "ticket" in value) lingerMs = WAIT_LINGER_MS;
      item = { type: "reply", value };
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      item = { type: "refusal", error: { code: error.code, message: error.message } };
    }
    const reply = (): void => {
      if (request.op === "peers") this.fanout.flush();
      session.outbox.push(item, answered);
    };
    if (request.op === "ping" || request.op === "peers") this.journal.afterCommits(reply);
    else this.commit(txn, lingerMs, reply);
  }

  private commit(txn: Transaction, lingerMs: number, done?: () => void): void {
    this.committedAt = txn.now;
    this.journal.commit(txn.changes, lingerMs, () => {
      for (const { to, item } of txn.outgoing) {
        // A session that is not yet a reader gets this with its backlog.
        const session = this.sessions.get(to);
        if (session && this.fanout.readers.has(session)) session.outbox.push(item);
      }
      this.fanout.add(txn.changes, txn.privateTo);
      done?.();
    });
    this.setAlarm();
  }

  private tick(): void {
    const now = this.now();
    if (Math.abs(this.options.clock.wall() - now) > CLOCK_STEP_MS) {
      return this.end("the relay's clock was stepped, so it is starting afresh");
    }
    this.guard(() => {
      const txn = new Transaction(this.state, now, null);
      txn.decide(() => undefined);
      const timeIsStale =
        now - this.committedAt >= TICK_MS && !this.state.claims.holdingsByOwner.isEmpty();
      if (txn.changes.length > 0 || timeIsStale) this.commit(txn, 0);
      else this.setAlarm();
      this.journal.lookForSuccessor();
    });
  }

  private setAlarm(): void {
    this.alarm.within(Math.min(this.state.claims.deadlines.next() - this.now(), TICK_MS));
  }

  private endIfSealed(): boolean {
    const { seal: sealed, servers } = this.state;
    if (!sealed) return false;
    // The store that replaces this one must wait for them.
    this.guard(() => {
      for (const [server, { home }] of servers) if (home !== null) this.options.meet(server);
    });
    this.end(sealed.why, true);
    return true;
  }

  private isRevoked(session: Session): boolean {
    return session.issuedAt <= this.state.server(session.server).revokedAt;
  }

  /** After an exception the state may be half changed, so it is dropped and loaded again. */
  private guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.end(`the relay failed: ${messageOf(error)}`);
    }
  }
}
