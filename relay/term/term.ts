import { BusError, messageOf } from "../../packages/base/core/errors.ts";
import type { Hello, Item } from "../../packages/base/protocol/link.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import type { Clock } from "../../packages/base/system/clock.ts";
import { deferred } from "../../packages/base/system/deferred.ts";
import type { Meter } from "../admin/meter.ts";
import { isRevoked } from "../auth/admission.ts";
import type { Revocation } from "../journal/backend.ts";
import { Journal } from "../journal/journal.ts";
import type { Recovered } from "../journal/recover.ts";
import type { Store } from "../journal/store.ts";
import type { Stamp } from "../link/outbox.ts";
import { Parcel } from "../link/parcel.ts";
import { answer, lingerFor, type StateRequest } from "../link/requests.ts";
import type { Session } from "../link/session.ts";
import { beginTerm } from "../state/lineage.ts";
import { imposeEmbargo, revoke } from "../state/membership.ts";
import type { SharedState } from "../state/state.ts";
import { Transaction } from "../state/transaction.ts";
import { Audience } from "./connections.ts";
import { Reception, type ReceptionOptions } from "./handshake.ts";

/** While claims are live the time is journalled this often, which bounds what a failover adds. */
const TICK_MS = 30_000;
/** A wall clock this far from the term's own has been stepped, or the machine has slept. */
const CLOCK_STEP_MS = 5_000;

export interface TermOptions extends Pick<ReceptionOptions, "registry" | "log"> {
  store: Store;
  clock: Clock;
  recovered: Recovered;
  batchBytes: number;
  meter?: Meter | undefined;
}

/**
 * One relay's time as the active one. It starts by winning a slot of the journal and ends at the
 * first doubt, dropping its state and its connections, so recovery has one path.
 */
export class Term {
  readonly id: string;
  readonly state: SharedState;
  readonly sessions: Map<string, Session>;
  /** True once the first batch is won, false if the term ends before that. */
  readonly won: Promise<boolean>;
  private readonly ending = deferred<string>();
  /** Resolves with the reason. */
  readonly ended: Promise<string> = this.ending.promise;
  private over = false;
  /** Fails each `run` that is still waiting. */
  private readonly uncommitted = new Set<(why: string) => void>();
  private committedAt: number;
  private readonly clockOffset: number;
  private readonly journal: Journal;
  private readonly audience: Audience;
  private readonly reception: Reception;
  private readonly alarm: Alarm;

  constructor(private readonly options: TermOptions) {
    const { store, clock, recovered, batchBytes, registry, log } = options;
    this.state = recovered.state;
    this.clockOffset = clock.wall() - clock.steady();
    this.id = clock.randomId();
    this.committedAt = this.now();
    this.audience = new Audience(clock);
    this.sessions = this.audience.sessions;
    this.reception = new Reception({
      term: this,
      audience: this.audience,
      clock,
      log,
      registry,
      commit: (txn, lingerMs, done) => this.commit(txn, lingerMs, done),
    });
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
      () => true,
      () => false,
    );
  }

  get storeId(): string {
    return this.state.storeId ?? this.options.store.id;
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
      if (this.over) return void this.ended.then(fail);
      const txn = new Transaction(this.state, this.now(), null);
      const result = work(txn);
      this.uncommitted.add(fail);
      this.commit(txn, 0, () => {
        this.uncommitted.delete(fail);
        resolve(result);
      });
    });
  }

  async revoke(revocation: Revocation): Promise<void> {
    const { server, at } = revocation;
    const session = this.sessions.get(server);
    const cutOff = session && session.issuedAt <= at ? session : undefined;
    await this.run((txn) => revoke(txn, revocation));
    // Its notices went out with the commit, ahead of this.
    cutOff?.end("revoked", `the token of ${server} was revoked`);
    session?.end("unavailable", "this server must reconcile again");
  }

  admit(session: Session, hello: Hello, space: string): void {
    if (this.over) void this.ended.then((why) => session.end("unavailable", why));
    else if (!session.closed) this.guard(() => this.reception.receive(session, hello, space));
  }

  /** Calls `answered` as the answer leaves. */
  serve(session: Session, request: StateRequest, answered: () => void): void {
    if (!isRevoked(this.state, session)) this.guard(() => this.answer(session, request, answered));
  }

  /** Sends an answer that needs no commit, after those that still wait for theirs. */
  answerInOrder(session: Session, item: Item, answered: () => void): void {
    this.journal.afterCommits(() => session.outbox.push(new Parcel(item, answered)));
  }

  forget(session: Session): void {
    this.audience.forget(session);
  }

  /** Answers what has been decided, then ends. */
  drain(why: string): Promise<string> {
    this.journal.afterCommits(() => this.end(why));
    return this.ended;
  }

  end(why: string): void {
    if (this.over) return;
    this.over = true;
    this.journal.close();
    this.alarm.stop();
    this.audience.dismiss(why);
    for (const fail of this.uncommitted) fail(why);
    this.ending.resolve(why);
  }

  private answer(session: Session, request: StateRequest, answered: () => void): void {
    const { server } = session;
    const txn = new Transaction(this.state, this.now(), server);
    const capabilitiesOf = (name: string): string[] | undefined =>
      this.sessions.get(name)?.capabilities;
    this.options.meter?.served(request.op);
    const item = answer(request, { txn, server, store: this.storeId, capabilitiesOf });
    if (request.op === "ping" || request.op === "peers") {
      this.journal.afterCommits(() => {
        if (request.op === "peers") this.audience.fanout.flush();
        session.outbox.push(new Parcel(item, answered));
      });
    } else {
      const reply = this.audience.wrap(item, answered);
      this.commit(txn, lingerFor(request, item), () => session.outbox.push(reply));
    }
    session.roll?.served(request, txn.changes.length > 0);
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

  /** After an exception the state may be half changed, so it is dropped and loaded again. */
  private guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.end(`the relay failed: ${messageOf(error)}`);
    }
  }
}
