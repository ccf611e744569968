import type { CloseReason, RelayState } from "../../packages/base/protocol/index.ts";
import {
  type Cancel,
  type Clock,
  type Deferred,
  deferred,
} from "../../packages/base/system/index.ts";
import type { Connection } from "./connection.ts";
import { isAboutCertificate, isTransient } from "./failure.ts";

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

interface ReconnectorOptions {
  clock: Clock;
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

  constructor(private readonly options: ReconnectorOptions) {
    this.downSince = options.clock.steady();
  }

  /** Set once a connection has reconciled, and may take requests. */
  get up(): Connection | undefined {
    return this.round ? undefined : this.connection;
  }

  /** Starts a round now, unless one is under way or there is no need. */
  startRound(): void {
    if (this.connection) return;
    this.cancelRetry?.();
    // The URL that failed last goes last: it may be a frozen relay, which is slow to fail.
    const urls = this.options.urls();
    const first = urls.indexOf(this.url) + 1;
    this.round = { untried: [...urls.slice(first), ...urls.slice(0, first)], done: deferred() };
    this.openNext();
  }

  /** Resolves when the round under way ends, or after `ms`. */
  roundEnds(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.options.clock.after(ms, resolve);
      void (this.round?.done.promise ?? Promise.resolve()).then(cancel).then(resolve);
    });
  }

  connected(): void {
    this.trouble = undefined;
    this.failures = 0;
    this.endRound();
    this.options.became("connected");
  }

  lost(reason: CloseReason): void {
    const { clock, became } = this.options;
    const { round } = this;
    this.connection = undefined;
    if (!round) this.downSince = clock.steady();
    else if (!round.telling || weightOf(reason) >= weightOf(round.telling.reason)) {
      round.telling = { url: this.url, reason };
    }
    if (round?.untried.length) return this.openNext();

    this.url = round?.telling?.url ?? this.url;
    this.trouble = round?.telling?.reason ?? reason;
    this.endRound();
    const isRefused = !isTransient(this.trouble);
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
    connection?.end({ cause: "unavailable", message });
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
