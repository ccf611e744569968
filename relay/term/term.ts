import { BusError, messageOf } from "../../packages/base/core/index.ts";
import type { CloseReason, Credential } from "../../packages/base/protocol/index.ts";
import { Alarm, type Clock, deferred, ignore, type Log } from "../../packages/base/system/index.ts";
import type { Keyring, Registry } from "../auth/index.ts";
import { Boards } from "../boards/index.ts";
import { HistoryArchive, KEEP_HISTORY_MS } from "../history/index.ts";
import { Journal, type JournalStore, type Recovered } from "../journal/index.ts";
import {
  beginGracePeriod,
  beginTerm,
  type Revocation,
  revoke,
  type SharedState,
  Transaction,
} from "../state/index.ts";
import { Absences } from "./absences.ts";
import { Fanout } from "./fanout.ts";
import { Jobs } from "./jobs.ts";
import { Standbys } from "./standbys.ts";

/** While claims are live the time is journalled this often, which bounds what a failover adds. */
const TICK_MS = 30_000;
/** A wall clock this far from the term's own has been stepped, or the machine has slept. */
const CLOCK_STEP_MS = 5_000;

/** What a relay counts as it works. It is never told a name. */
export interface Measurements {
  served(op: string): void;
  committed(ms: number): void;
  ended(cause: string): void;
}

export interface TermOptions {
  clock: Clock;
  log: Log;
  registry: Registry;
  keys: Keyring;
  batchBytes: number;
  metrics?: Measurements;
  keepHistoryMs?: number | undefined;
}

export interface ConnectedServer {
  readonly credential: Credential;
  readonly connectedAt: number;
  readonly capabilities: string[];
  /** Tells it if its token is due for renewal, of new standbys, and if the term is stalled. */
  advise(): void;
  /** Another connection has shown the same secret. See `SecretRenewal.challenge`. */
  challenge(decide: () => void): void;
  end(cause: CloseReason["cause"], message: string): void;
}

/**
 * One relay's time as the active one. It starts by winning a slot of the journal and ends at the
 * first doubt, dropping its state and its connections, so recovery has one path.
 */
export class Term {
  readonly id: string;
  readonly state: SharedState;
  readonly fanout: Fanout;
  readonly boards: Boards;
  readonly history: HistoryArchive;
  readonly standbys: Standbys;
  readonly jobs: Jobs;
  readonly absences: Absences;
  readonly connected = new Map<string, ConnectedServer>();
  /** The servers that have connected in this term, whether or not they still are. */
  readonly admitted = new Set<string>();
  private readonly ending = deferred<string>();
  /** Resolves with the reason. */
  readonly ended: Promise<string> = this.ending.promise;
  isOver = false;
  /** Fails each `run` that is still waiting. */
  private readonly uncommitted = new Set<(why: string) => void>();
  private committedAt: number;
  private readonly clockOffset: number;
  private readonly journal: Journal;
  private readonly alarm: Alarm;

  constructor(
    private readonly store: JournalStore,
    private readonly recovered: Recovered,
    private readonly options: TermOptions,
  ) {
    const { clock, log, batchBytes, metrics, keepHistoryMs = KEEP_HISTORY_MS } = options;
    this.state = recovered.state;
    this.clockOffset = clock.wall() - clock.steady();
    this.id = clock.randomId();
    this.committedAt = this.now();
    this.fanout = new Fanout(clock);
    this.standbys = new Standbys(clock);
    this.jobs = new Jobs(this, clock, options.registry);
    this.absences = new Absences(this, clock);
    this.boards = new Boards({
      clock,
      log,
      state: this.state,
      store: store.segments,
      segmentChars: batchBytes,
      storeId: () => this.storeId,
      run: (work) => this.run(work),
    });
    this.history = new HistoryArchive({
      clock,
      log,
      state: this.state,
      store: store.history,
      // Smaller than a board's, as a query for one entry reads a whole segment.
      segmentChars: batchBytes / 4,
      keepMs: keepHistoryMs,
      now: () => this.now(),
      run: (work) => this.run(work),
    });
    this.alarm = new Alarm(clock, () => this.guard(() => this.tick()));
    this.journal = new Journal(recovered, {
      clock,
      batchBytes,
      now: () => this.now(),
      committed: (ms) => {
        metrics?.committed(ms);
        this.setAlarm();
        this.absences.wake();
        this.boards.archive.wake();
        this.history.wake();
      },
      failed: (error) => this.end(messageOf(error)),
    });
  }

  /** Resolves once the first batch is won. Rejects if the term ends before that. */
  begin(): Promise<void> {
    const { stateBatch, lastBatch } = this.recovered;
    if (stateBatch > 0) this.journal.shift(this.now() - this.state.replayedAt);
    return this.run((txn) => {
      beginTerm(txn, this.id, lastBatch + 1);
      if (stateBatch === 0) beginGracePeriod(txn, this.store.awaited);
      this.boards.beginTerm(txn);
    });
  }

  /** A store takes a new id when it is found to be an old copy. */
  get storeId(): string {
    return this.state.table("store").get("")?.id ?? this.store.id;
  }

  /** Follows the steady clock, so a step in the wall clock expires nothing. */
  now(): number {
    return Math.floor(this.clockOffset + this.options.clock.steady());
  }

  /** The servers that a new store still waits for. */
  awaited(): string[] {
    const { grace } = this.state;
    return grace && grace.until > this.now() ? grace.awaited : [];
  }

  get isStalled(): boolean {
    return this.journal.isStalled;
  }

  get lastBatch(): number {
    return this.journal.lastBatch;
  }

  /** `server` is the one that asks, if any. */
  transaction(server: string | null): Transaction {
    return new Transaction(this.state, this.now(), server);
  }

  /** Once `txn` is in the journal, tells the servers of it, and calls `done`. */
  commit(txn: Transaction, done: () => void): void {
    this.guard(() => this.boards.settle(txn));
    this.history.boundTail(txn);
    this.committedAt = txn.now;
    this.journal.commit(txn.changes, () => {
      this.fanout.publish(txn);
      done();
    });
  }

  /** Calls `done` after everything committed so far, without a write of its own. */
  afterCommits(done: () => void): void {
    this.journal.afterCommits(done);
  }

  /** Changes the state, and resolves once that is committed. */
  run(work: (txn: Transaction) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const fail = (why: string): void => reject(new BusError("unavailable", why));
      if (this.isOver) return void this.ended.then(fail);
      const txn = this.transaction(null);
      this.uncommitted.add(fail);
      this.guard(() => work(txn));
      this.commit(txn, () => {
        this.uncommitted.delete(fail);
        resolve();
      });
    });
  }

  /** After an exception the state may be half changed, so it is dropped and loaded again. */
  guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.end(`the relay failed: ${messageOf(error)}`);
    }
  }

  async revoke(revocation: Revocation): Promise<void> {
    const { server, at } = revocation;
    const connections = [this.connected.get(server) ?? [], this.jobs.connectedUnder(server)].flat();
    const cutOff = connections.filter(({ credential }) => credential.issuedAt <= at);
    await this.run((txn) => revoke(txn, revocation));
    // Its notices went out with the commit, ahead of this.
    for (const one of connections) {
      if (cutOff.includes(one)) one.end("revoked", `the token of ${server} was revoked`);
      else one.end("unavailable", "this server must reconcile again");
    }
  }

  /** Answers what has been decided, then ends. */
  drain(why: string): Promise<string> {
    this.afterCommits(() => this.end(why));
    return this.ended;
  }

  disconnectAll(why: string): void {
    for (const server of this.connected.values()) server.end("unavailable", why);
    for (const job of this.jobs.connected.values()) job.end("unavailable", why);
  }

  end(why: string): void {
    if (this.isOver) return;
    this.isOver = true;
    this.journal.close();
    this.alarm.stop();
    this.fanout.stop();
    this.jobs.stop();
    this.absences.stop();
    this.boards.archive.stop();
    this.history.stop();
    this.disconnectAll(why);
    for (const fail of this.uncommitted) fail(why);
    this.ending.resolve(why);
  }

  private tick(): void {
    const txn = this.transaction(null);
    if (Math.abs(this.options.clock.wall() - txn.now) > CLOCK_STEP_MS) {
      return this.end("the relay's clock was stepped, so it is starting afresh");
    }
    // Any step begins by ending the claims and waits that have run out.
    txn.decide(ignore);
    this.boards.tick(txn);
    const isTimeStale =
      txn.now - this.committedAt >= TICK_MS && !this.state.claims.holdingsByOwner.isEmpty();
    if (txn.changes.length > 0 || isTimeStale) this.commit(txn, ignore);
    else this.setAlarm();
    this.jobs.check();
    this.history.wake();
    this.journal.lookForSuccessor();
  }

  private setAlarm(): void {
    const now = this.now();
    const next = Math.min(this.state.claims.deadlines.next(), this.boards.nextDeadline(now));
    this.alarm.within(Math.min(next - now, TICK_MS));
  }
}
