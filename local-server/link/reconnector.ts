import type { CloseReason, RelayState } from "../../packages/base/protocol/index.ts";
import { type Cancel, type Deferred, deferred } from "../../packages/base/system/index.ts";
import { CALL_MS, type Connection } from "./connection.ts";
import { isAboutCertificate, isTransient } from "./failure.ts";
import { Scouts, type ScoutsOptions } from "./scouts.ts";

/** How long a call waits for a round: briefly when the last one failed. */
export const WAIT_MS = 3_000;
const WAIT_WHEN_DOWN_MS = 750;
/** A call that has waited for a failover keeps this much of its time for its request. */
const REQUEST_MS = 300;
const FIRST_RETRY_MS = 50;
const RETRY_MS = 750;
/** After this long without a relay, or after a refusal, it is tried less often. */
const LONG_OUTAGE_MS = 60_000;
const SLOW_RETRY_MS = 5_000;

interface Failure {
  url: string;
  reason: CloseReason;
}

/** Of a round's failures, the one that says most is reported. */
function weightOf(reason: CloseReason): number {
  return isTransient(reason) ? Number(isAboutCertificate(reason)) : 2;
}

interface ReconnectorOptions extends Omit<ScoutsOptions, "found"> {
  urls(): string[];
  /** Its caller reports on the connection through `connected` and `lost`. */
  open(url: string): Connection;
  became(state: RelayState): void;
}

/** Keeps one connection open. It tries each URL in turn, which is a round, and never gives up. */
export class Reconnector {
  /** The connection that is open or opening. */
  connection: Connection | undefined;
  /** The URL in use, or that of `trouble`. */
  url = "";
  /** Why the last round failed. */
  trouble: CloseReason | undefined;
  private round: { untried: string[]; telling?: Failure; done: Deferred<void> } | undefined;
  private downSince: number;
  private failures = 0;
  private cancelRetry: Cancel | undefined;
  /** When the oldest call that met this outage must end. No call waits for a failover beyond that. */
  private dueAt: number;
  /** Set once a relay has said, in this outage, that one will serve soon. It resolves at the end. */
  private failover: Deferred<void> | undefined;
  private readonly scouts: Scouts;

  constructor(private readonly options: ReconnectorOptions) {
    this.downSince = options.clock.steady();
    this.dueAt = this.downSince + CALL_MS;
    this.scouts = new Scouts({ ...options, found: (url) => this.moveTo(url) });
  }

  /** Set once a connection has reconciled, and may take requests. */
  get up(): Connection | undefined {
    return this.round ? undefined : this.connection;
  }

  /** Whether a call that began before the outage still has the time to ask again. */
  get hasTime(): boolean {
    return this.options.clock.steady() < this.dueAt - REQUEST_MS;
  }

  /** Starts a round now, unless one is under way or there is no need. */
  startRound(preferred?: string): void {
    if (this.connection) return;
    this.cancelRetry?.();
    // The URL that failed last goes last: it may be a frozen relay, which is slow to fail.
    const urls = this.options.urls();
    const first = preferred ? Math.max(0, urls.indexOf(preferred)) : urls.indexOf(this.url) + 1;
    this.round = { untried: [...urls.slice(first), ...urls.slice(0, first)], done: deferred() };
    this.openNext();
  }

  /** Resolves when the round under way ends, or after `ms`. */
  roundEnds(ms: number): Promise<void> {
    return this.within(ms, this.round?.done);
  }

  /** Waits a little for a connection, and if `isPatient` for as long as a failover may take. */
  async waitForCall(isPatient: boolean): Promise<void> {
    const { clock } = this.options;
    const now = clock.steady();
    // A call that has just used up its time may come here again, and gets no more.
    const isSpent = this.failover && now < this.dueAt + REQUEST_MS;
    const dueAt = this.hasTime || isSpent ? this.dueAt : now + CALL_MS;
    const atMost = (ms: number): number => Math.min(ms, dueAt - REQUEST_MS - clock.steady());
    this.startRound();
    // The first round may meet a frozen relay before it meets the one that has taken over.
    const firstRoundMs = WAIT_MS * (isPatient ? this.options.urls().length : 1);
    await this.roundEnds(atMost(this.trouble ? WAIT_WHEN_DOWN_MS : firstRoundMs));
    if (this.trouble && this.connection?.phase === "syncing") {
      await this.roundEnds(atMost(WAIT_MS - WAIT_WHEN_DOWN_MS));
    }
    if (isPatient && this.hasTime) await this.within(atMost(CALL_MS), this.failover);
    this.up?.resume(dueAt);
  }

  /** Asks the other relays to say when one of them has taken over. */
  lookForSuccessor(): void {
    this.scouts.send(this.options.urls().filter((url) => url !== this.url));
  }

  connected(): void {
    this.trouble = undefined;
    this.failures = 0;
    this.endRound();
    this.endFailover();
    this.options.became("connected");
  }

  lost(reason: CloseReason, dueAt: number): void {
    const { clock, became } = this.options;
    const { round } = this;
    this.connection = undefined;
    if (reason.failover) this.failover ??= deferred();
    if (!round) {
      this.downSince = clock.steady();
      this.dueAt = dueAt;
    } else if (!round.telling || weightOf(reason) >= weightOf(round.telling.reason)) {
      round.telling = { url: this.url, reason };
    }
    if (round?.untried.length) return this.openNext();

    this.url = round?.telling?.url ?? this.url;
    this.trouble = round?.telling?.reason ?? reason;
    this.endRound();
    const isRefused = !isTransient(this.trouble);
    if (isRefused) this.endFailover();
    const slow = isRefused || clock.steady() - this.downSince > LONG_OUTAGE_MS;
    const delayMs = slow ? SLOW_RETRY_MS : Math.min(RETRY_MS, FIRST_RETRY_MS * 2 ** this.failures);
    this.failures++;
    // Jitter keeps many servers from returning at the same instant.
    this.cancelRetry = clock.after(delayMs * (0.5 + clock.random() / 2), () => this.startRound());
    became(isRefused ? "refused" : "down");
  }

  close(message: string): void {
    const { connection } = this;
    this.cancelRetry?.();
    this.connection = undefined;
    this.endRound();
    this.endFailover();
    connection?.end({ cause: "unavailable", message });
  }

  private moveTo(url: string): void {
    const { round, connection } = this;
    if (round && this.url === url) return;
    round?.untried.unshift(url);
    const message = "another relay has taken over";
    connection?.end({ cause: "unavailable", message, failover: "done" });
    this.scouts.recall();
    this.startRound(url);
  }

  private within(ms: number, end: Deferred<void> | undefined): Promise<void> {
    if (!end || ms <= 0) return Promise.resolve();
    return new Promise((resolve) => {
      const cancel = this.options.clock.after(ms, resolve);
      void end.promise.then(cancel).then(resolve);
    });
  }

  private endFailover(): void {
    this.scouts.recall();
    this.failover?.resolve();
    this.failover = undefined;
  }

  private openNext(): void {
    this.url = this.round?.untried.shift() ?? "";
    this.connection = this.options.open(this.url);
  }

  private endRound(): void {
    this.round?.done.resolve();
    this.round = undefined;
  }
}
