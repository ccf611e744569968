import { evict, type Holding } from "../../packages/base/core/claims/index.ts";
import {
  isJob,
  JOB_SILENCE_MS,
  jobInviteOf,
  SECOND,
  serverOf,
} from "../../packages/base/core/index.ts";
import type { CloseReason, Credential } from "../../packages/base/protocol/index.ts";
import { Alarm, type Clock } from "../../packages/base/system/index.ts";
import type { Registry } from "../auth/index.ts";
import { emptyMailbox, type SharedState, stopAwaiting, type Transaction } from "../state/index.ts";

/** How long a job that is away keeps its place in a wait list. */
const PLACE_KEPT_MS = 10 * SECOND;
/** By then a job that has had no answer has given up its claims, and stopped its command. */
const GONE_MS = JOB_SILENCE_MS + 5 * SECOND;
const CHECK_EVERY_MS = SECOND;

export interface ConnectedJob {
  readonly credential: Credential;
  end(cause: CloseReason["cause"], message: string): void;
}

interface JobsHost {
  readonly state: SharedState;
  transaction(server: null): Transaction;
  commit(txn: Transaction, done: () => void): void;
  guard(work: () => void): void;
}

/**
 * Sees to it that jobs leave nothing behind. A job has a row while it is connected, or may come back
 * to a claim. While any has, its invite is among the directory's servers, so that a new store waits
 * until those jobs must have given up.
 */
export class Jobs {
  readonly connected = new Map<string, ConnectedJob>();
  private readonly awaySince = new Map<string, number>();
  /** Jobs of a store that this one replaced may count on their claims until then. */
  private readonly doubtUntil: number;
  private readonly inDoubt: string[];
  private readonly alarm: Alarm;

  constructor(
    private readonly term: JobsHost,
    private readonly clock: Clock,
    private readonly registry: Registry,
  ) {
    for (const job of term.state.jobs.keys()) this.awaySince.set(job, clock.steady());
    this.doubtUntil = clock.steady() + GONE_MS;
    this.inDoubt = registry.knownServers().filter(isJob);
    this.alarm = new Alarm(clock, () => term.guard(() => this.sweep()));
  }

  connectedUnder(invite: string): ConnectedJob[] {
    return [...this.connected.values()].filter(({ credential }) => credential.server === invite);
  }

  arrive(txn: Transaction, job: string, connection: ConnectedJob): void {
    const { server: invite, issuedAt } = connection.credential;
    this.registry.meet(invite);
    this.connected.get(job)?.end("unavailable", "a newer connection took over");
    this.connected.set(job, connection);
    this.awaySince.delete(job);
    txn.write({ table: "job", id: job, value: {} });
    // From this record a standby learns that there are such jobs.
    const { revokedAt, admittedAt = 0 } = txn.state.server(invite);
    const value = { home: null, revokedAt, admittedAt: Math.max(admittedAt, issuedAt) };
    txn.write({ table: "server", id: invite, value });
  }

  depart(job: string): void {
    this.connected.delete(job);
    this.awaySince.set(job, this.clock.steady());
    this.check();
  }

  /** Call it now and then, since others add to the directory and to the list of the awaited. */
  check(): void {
    this.alarm.within(0);
  }

  stop(): void {
    this.alarm.stop();
  }

  private sweep(): void {
    const { term, awaySince } = this;
    const now = this.clock.steady();
    const txn = term.transaction(null);
    for (const [job, since] of awaySince) {
      if (sweepJob(txn, job, now - since)) awaySince.delete(job);
    }
    const awaited = term.state.grace?.awaited.filter(isJob) ?? [];
    const isInDoubt = now < this.doubtUntil && awaited.length + this.inDoubt.length > 0;
    if (!isInDoubt) for (const invite of awaited) stopAwaiting(txn, invite);
    if (awaySince.size > 0 || isInDoubt) this.alarm.within(CHECK_EVERY_MS);

    const kept = isInDoubt ? [...awaited, ...this.inDoubt] : [];
    const idle = this.idleInvites().filter((invite) => !kept.includes(invite));
    if (txn.changes.length + idle.length === 0) return;
    // Only a commit proves that this relay is the active one, and that the rows are gone for good.
    term.commit(txn, () => {
      for (const invite of this.idleInvites())
        if (idle.includes(invite)) this.registry.drop(invite);
    });
  }

  /** Those in the directory of which no job has a row. */
  private idleInvites(): string[] {
    const busy = new Set([...this.term.state.jobs.keys()].map(jobInviteOf));
    return this.registry.knownServers().filter((name) => isJob(name) && !busy.has(name));
  }
}

/** Returns whether the job's row has gone. A claim that it has confirmed runs to its ttl even so. */
function sweepJob(txn: Transaction, job: string, awayMs: number): boolean {
  const { holdingsByOwner, waitersByOwner } = txn.state.claims;
  const owners = (): string[] =>
    [...holdingsByOwner.keys(), ...waitersByOwner.keys()].filter((one) => serverOf(one) === job);
  const isUnconfirmed = ({ pickup }: Holding): boolean => pickup;
  if (awayMs >= PLACE_KEPT_MS) {
    txn.decide((step) => evict(step, [...new Set(owners())], "left", isUnconfirmed));
  }
  if (awayMs < GONE_MS && owners().length > 0) return false;
  emptyMailbox(txn, job);
  txn.write({ table: "job", id: job, value: null });
  return true;
}
