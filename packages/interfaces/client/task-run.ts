import { BusError } from "../../base/core/index.ts";
import type { LeasedTask } from "../../base/protocol/index.ts";
import { instant } from "../../base/system/index.ts";
import type { BaseClient } from "./base-client.ts";
import { KeptClaim } from "./kept-claim.ts";

/** One attempt at a task, and the heartbeats that keep its lease. */
export class TaskRun {
  isInterrupted = false;
  isLost = false;
  private readonly since = instant();
  private readonly aborter = new AbortController();
  private claim: KeptClaim | undefined;
  private abandon: ((reason: unknown) => void) | undefined;

  constructor(
    private readonly client: BaseClient,
    readonly task: LeasedTask,
  ) {}

  /** Aborts when the lease is lost or is about to be, or when the worker stops without waiting. */
  get signal(): AbortSignal {
    return this.aborter.signal;
  }

  /** What the handler returns or throws, unless the worker stops waiting for it first. */
  race(handler: (task: LeasedTask, run: TaskRun) => unknown): Promise<unknown> {
    if (this.isInterrupted) return Promise.reject(this.signal.reason);
    return new Promise((resolve, reject) => {
      this.abandon = reject;
      Promise.resolve(handler(this.task, this)).then(resolve, reject);
    });
  }

  /** Starts the heartbeats, if they have not started. */
  keep(): void {
    if (this.claim) return;
    const { key, token, ttl_ms: ttlMs } = this.task;
    const resource = `task:${key}`;
    const lease = { resource, shared: key.includes("@"), token, ttlMs, since: this.since };
    this.claim = new KeptClaim(this.client, lease);
    const { signal } = this.claim;
    signal.addEventListener("abort", () => {
      this.isLost = true;
      this.aborter.abort(signal.reason);
    });
  }

  interrupt(): void {
    this.isInterrupted = true;
    this.aborter.abort(new BusError("unavailable", "its worker stopped"));
    this.abandon?.(this.signal.reason);
  }

  end(): void {
    this.claim?.stop();
  }

  /** Whether a result whose answer was lost got through: the change after the lease finished it. */
  async wasAccepted(): Promise<boolean> {
    const { key, revision } = this.task;
    const now = await this.client.call("task.show", { key }).catch(() => undefined);
    return now?.state === "done" && now.revision === revision + 1;
  }
}
