import { asBusError, BusError, type ErrorCode, SECOND } from "../../base/core/index.ts";
import type { Answer } from "../../base/protocol/index.ts";
import { Alarm, Emitter, type Instant, instant, systemClock } from "../../base/system/index.ts";
import type { BaseClient } from "./base-client.ts";

export interface KeepOptions {
  resource: string;
  shared: boolean;
  token: number;
  ttlMs: number;
  /** From before the claim was asked for. The ttl counts from then. */
  since: Instant;
  /** If it cannot be renewed, `signal` aborts this long before it runs out. Default: ttl / 10. */
  marginMs?: number | undefined;
  /** Hears that a renewal failed, once for each cause. Renewing goes on. */
  onWarning?: ((warning: BusError) => void) | undefined;
  /** Hears when its user is done with it: at `stop`, after `release`, or once it is gone. */
  onEnd?: (() => void) | undefined;
}

/** Watching starts only after this long, so that a short hold needs no call for it. */
const WATCH_AFTER_MS = 100;
const RETRY_MS = SECOND;
const TRANSIENT: ErrorCode[] = ["busy", "unavailable", "internal"];

/** A claim that renews itself until it is released, stopped or lost. */
export class KeptClaim {
  /** The fencing token. */
  readonly token: number;
  readonly shared: boolean;
  /** Fires when `leftMs` has grown. */
  readonly renewed = new Emitter<void>();
  private readonly lost = new AbortController();
  private watching: AbortController | undefined;
  private stopped = false;
  private renewing = false;
  private releasing: Promise<Answer> | undefined;
  private trouble: BusError | undefined;
  private renewedAt: Instant;
  /** The age at which to renew next. */
  private renewAtMs: number;
  private readonly usableMs: number;
  private readonly alarm = new Alarm(systemClock, () => this.tend());

  constructor(
    private readonly client: BaseClient,
    private readonly options: KeepOptions,
  ) {
    const { token, since, ttlMs, marginMs = ttlMs / 10 } = options;
    this.token = token;
    this.shared = options.shared;
    this.renewedAt = since;
    this.usableMs = ttlMs - marginMs;
    this.renewAtMs = this.usableMs / 3;
    this.alarm.within(Math.min(WATCH_AFTER_MS, this.renewAtMs));
  }

  /**
   * Aborts with a `BusError`: `not_held` when the claim is gone, and `busy` (others wait) or
   * `unavailable` when it could not be renewed and only the margin is left.
   */
  get signal(): AbortSignal {
    return this.lost.signal;
  }

  /** How long it lasts at least, unless it is forced. */
  leftMs(): number {
    return this.options.ttlMs - this.ageMs();
  }

  /** Stops renewing, and leaves the claim as it is. */
  stop(): void {
    this.stopRenewing();
    this.options.onEnd?.();
  }

  /** Stops renewing, and gives the claim up. One that is gone already is no error. */
  async release(): Promise<void> {
    this.stopRenewing();
    if (this.signal.reason?.code === "not_held") return;
    // Asked for only once, because the thread's next hold may have the claim by now.
    this.releasing ??= this.client.request("release", this.target()).finally(this.options.onEnd);
    const answer = await this.releasing;
    if (!answer.ok && answer.error.code !== "not_held") {
      throw new BusError(answer.error.code, answer.error.message);
    }
  }

  private stopRenewing(): void {
    this.stopped = true;
    this.alarm.stop();
    this.watching?.abort();
  }

  /** It names the scope, because the thread may hold the same resource in both. */
  private target(): { resource: string; shared: boolean; local: boolean } {
    return { resource: this.options.resource, shared: this.shared, local: !this.shared };
  }

  private ageMs(): number {
    const { wall, uptime } = instant();
    const age = uptime - this.renewedAt.uptime;
    // Another machine's clock runs on while this one is paused, which only the wall clock shows.
    const isKeptElsewhere = this.shared || this.client.isRemote;
    return isKeptElsewhere ? Math.max(age, wall - this.renewedAt.wall) : age;
  }

  /** Runs at each alarm: gives the claim up if it is too old, and otherwise renews it when due. */
  private tend(): void {
    const { resource, ttlMs } = this.options;
    const age = this.ageMs();
    if (age >= ttlMs) return this.lose("not_held", `${resource} ran out before it was renewed`);
    if (age >= this.usableMs) {
      const why = this.trouble?.message ?? "the server does not answer";
      const code = this.trouble?.code === "busy" ? "busy" : "unavailable";
      return this.lose(code, `${resource} is about to run out: ${why}`);
    }
    if (!this.watching) void this.watch();
    if (!this.renewing && age >= this.renewAtMs) void this.renew();
    this.alarm.within(Math.min((this.renewing ? this.usableMs : this.renewAtMs) - age, RETRY_MS));
  }

  private async renew(): Promise<void> {
    const sent = instant();
    this.renewing = true;
    const trouble = await this.heartbeat().catch(asBusError);
    this.renewing = false;
    if (this.stopped) return;
    if (trouble && !TRANSIENT.includes(trouble.code)) return this.lose("not_held", trouble.message);
    if (trouble && trouble.code !== this.trouble?.code) this.options.onWarning?.(trouble);
    this.trouble = trouble;
    if (!trouble) this.renewedAt = sent;
    this.renewAtMs = trouble
      ? Math.min(this.ageMs() + Math.min(RETRY_MS, this.usableMs / 6), this.usableMs)
      : this.usableMs / 3;
    if (!trouble) this.renewed.emit();
    this.tend();
  }

  /** Resolves with the reason if the claim was not renewed. */
  private async heartbeat(): Promise<BusError | undefined> {
    const answer = await this.client.request("heartbeat", this.target());
    if (!answer.ok) return new BusError(answer.error.code, answer.error.message);
    return answer.exit_code === 0 ? undefined : new BusError("busy", answer.notes.join(". "));
  }

  /** Hears of a loss at once. If the watch fails, `tend` starts another. */
  private async watch(): Promise<void> {
    const { resource, token } = this.options;
    this.watching = new AbortController();
    const { signal } = this.watching;
    const now = await this.client
      .call("watch", { ...this.target(), token }, { signal })
      .catch(() => undefined);
    this.watching = undefined;
    if (now && now.token !== token && !this.stopped) {
      this.lose("not_held", `you no longer hold ${resource}: it was released or ran out`);
    }
  }

  private lose(code: ErrorCode, message: string): void {
    this.stopRenewing();
    this.lost.abort(new BusError(code, message));
    if (code === "not_held") this.options.onEnd?.();
  }
}
