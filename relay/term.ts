import { BusError, messageOf } from "../packages/core/errors.ts";
import type { Hello, LinkRequest } from "../packages/protocol/link.ts";
import { Alarm } from "../packages/system/alarm.ts";
import type { Clock } from "../packages/system/clock.ts";
import { deferred } from "../packages/system/deferred.ts";
import { Admission, isRevoked } from "./admission.ts";
import { Audience } from "./audience.ts";
import { backlogFor } from "./backlog.ts";
import { Journal } from "./journal/journal.ts";
import type { Recovered } from "./journal/recover.ts";
import type { Store } from "./journal/store.ts";
import { beginTerm, isBehind, seal } from "./lineage.ts";
import { admit, imposeEmbargo, revoke } from "./membership.ts";
import type { Meter } from "./meter.ts";
import type { Stamp } from "./outbox.ts";
import { Parcel } from "./parcel.ts";
import { answer, lingerFor } from "./requests.ts";
import type { Session } from "./session.ts";
import type { SharedState } from "./state.ts";
import { Transaction } from "./transaction.ts";

/** While claims are live the time is journalled this often, which bounds what a failover adds. */
const TICK_MS = 30_000;
/** A wall clock this far from the term's own has been stepped, or the machine has slept. */
const CLOCK_STEP_MS = 5_000;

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
  readonly sessions: Map<string, Session>;
  /** True once the first batch is won, false if the term ends before that. */
  readonly won: Promise<boolean>;
  private readonly ending = deferred<TermEnd>();
  readonly ended: Promise<TermEnd> = this.ending.promise;
  private over = false;
  /** Fails each `run` that is still waiting. */
  private readonly uncommitted = new Set<(why: string) => void>();
  private committedAt: number;
  private readonly id: string;
  private readonly clockOffset: number;
  private readonly journal: Journal;
  private readonly audience: Audience;
  private readonly admission: Admission;
  private readonly alarm: Alarm;

  constructor(private readonly options: TermOptions) {
    const { store, clock, recovered, batchBytes } = options;
    this.state = recovered.state;
    this.store = store;
    this.clockOffset = clock.wall() - clock.steady();
    this.id = clock.randomId();
    this.committedAt = this.now();
    this.audience = new Audience(clock);
    this.sessions = this.audience.sessions;
    this.admission = new Admission(this.state, this.sessions, this.now());
    this.alarm = new Alarm(clock, () => this.tick());
    this.journal = new Journal({
      store,
      clock,
      recovered,
      batchBytes,
      meter: options.meter,
      now: () => this.now(),
      meanwhile: () => this.guard(() => this.whileSyncing()),
      failed: (error) => this.end(messageOf(error)),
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
    const verdict = this.admission.decide(session, this.now());
    if (verdict !== "admitted")
      return session.end(verdict.cause, verdict.message, verdict.holdsNothing);
    // Closed before the new epoch starts, so no request of an older epoch is ever served.
    this.sessions.get(server)?.end("unavailable", "a newer connection from this home took over");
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
        this.audience.welcome(session, backlog);
      });
    });
  }

  /** Calls `answered` as the answer leaves. */
  serve(session: Session, request: LinkRequest, answered: () => void): void {
    if (!isRevoked(this.state, session)) this.guard(() => this.answer(session, request, answered));
  }

  forget(session: Session): void {
    this.audience.forget(session);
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
    this.alarm.stop();
    this.audience.dismiss(why);
    for (const fail of this.uncommitted) fail(why);
    this.ending.resolve({ why, rolledBack });
  }

  private answer(session: Session, request: LinkRequest, answered: () => void): void {
    const { server } = session;
    const txn = new Transaction(this.state, this.now(), server);
    const isOnline = (name: string): boolean => this.sessions.has(name);
    this.options.meter?.served(request.op);
    const item = answer(request, { txn, server, store: this.store.id, isOnline });
    if (request.op === "ping" || request.op === "peers") {
      return this.journal.afterCommits(() => {
        if (request.op === "peers") this.audience.fanout.flush();
        session.outbox.push(new Parcel(item, answered));
      });
    }
    const reply = this.audience.wrap(item, answered);
    this.commit(txn, lingerFor(request, item), () => session.outbox.push(reply));
  }

  private commit(txn: Transaction, lingerMs: number, done?: () => void): void {
    const tell = this.audience.prepare(txn);
    this.committedAt = txn.now;
    this.journal.commit(txn.changes, lingerMs, () => {
      tell();
      done?.();
    });
  }

  private whileSyncing(): void {
    this.audience.packAhead();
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

  /** After an exception the state may be half changed, so it is dropped and loaded again. */
  private guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.end(`the relay failed: ${messageOf(error)}`);
    }
  }
}
