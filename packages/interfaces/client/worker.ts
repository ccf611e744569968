import { setTimeout as sleep } from "node:timers/promises";
import { asBusError, BusError, LIMITS, messageOf } from "../../base/core/index.ts";
import type { LeasedTask } from "../../base/protocol/index.ts";
import { Alarm, systemClock } from "../../base/system/index.ts";
import type { BaseClient } from "./base-client.ts";
import { type HandIns, handInsOf, type WantedTasks } from "./hand-ins.ts";
import { TaskRun } from "./task-run.ts";
import { isTransient } from "./transport.ts";

export interface WorkOptions {
  /** How many tasks at once. Default: 1. */
  concurrency?: number | undefined;
  /** How long a dead worker keeps a task from others. Default: 1m. */
  ttl?: string | undefined;
  /** Take only tasks that have all of these. */
  labels?: string[] | undefined;
  /** Hears of each task whose result the board has stored. */
  onDone?: ((task: LeasedTask) => void) | undefined;
  /** Hears of a failed attempt, a lost lease, or a server that is away. Work goes on. */
  onError?: ((error: unknown, task?: LeasedTask) => void) | undefined;
}

/** What it returns is the task's result. If it throws, the attempt has failed. */
export type TaskHandler = (task: LeasedTask, run: Pick<TaskRun, "signal">) => unknown;

/** Throw this from a handler when another attempt would be of no use. */
export class FinalFailure extends Error {}

const RETRY_MS = 250;
/** A task that ends sooner than this needs no timer and no call of its own. */
const KEEP_AFTER_MS = 100;

/** Works on a project's tasks until it is stopped. */
export class Worker {
  /** Resolves once it has stopped. Rejects if it cannot go on, as for an unknown project. */
  readonly stopped: Promise<void>;
  private readonly stopping = new AbortController();
  private readonly wanted: WantedTasks;
  private readonly handIns: HandIns;
  /** By token. */
  private readonly runs = new Map<number, TaskRun>();
  private readonly keeper = new Alarm(systemClock, () => {
    for (const run of this.runs.values()) run.keep();
  });
  /** Idle slots ask in turn, so an idle worker has one call open. */
  private lastInLine: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly client: BaseClient,
    project: string,
    private readonly handler: TaskHandler,
    private readonly options: WorkOptions,
  ) {
    const { concurrency = 1, ttl = "1m", labels } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > 1_000) {
      throw new BusError("invalid", "concurrency is a whole number from 1 to 1,000");
    }
    this.wanted = { project, ttl, labels };
    this.handIns = handInsOf(client, this.wanted);
    const slots = Array.from({ length: concurrency }, () =>
      this.runSlot().finally(() => this.stopping.abort()),
    );
    this.stopped = Promise.allSettled(slots).then(async () => {
      this.keeper.stop();
      await Promise.all(slots);
    });
  }

  /**
   * Takes no more tasks, and resolves when those under way are finished. Any that still run after
   * `graceMs` have their signal aborted, and go back to the board at no cost of an attempt.
   */
  async stop({ graceMs }: { graceMs?: number } = {}): Promise<void> {
    this.stopping.abort();
    const interrupt = (): void => {
      for (const run of this.runs.values()) run.interrupt();
    };
    const timer = graceMs === undefined ? undefined : setTimeout(interrupt, graceMs);
    await this.stopped.finally(() => clearTimeout(timer));
  }

  private get isStopping(): boolean {
    return this.stopping.signal.aborted;
  }

  private async runSlot(): Promise<void> {
    let task = await this.ask(false);
    while (task || !this.isStopping) {
      task = task ? await this.perform(task) : await this.askInTurn();
    }
  }

  private askInTurn(): Promise<LeasedTask | null> {
    const turn = this.lastInLine.then(() => (this.isStopping ? null : this.ask(true)));
    this.lastInLine = turn;
    return turn;
  }

  private async ask(poll: boolean): Promise<LeasedTask | null> {
    const input = { ...this.wanted, poll };
    try {
      // The server gives back a lease whose call was cancelled.
      const signal = poll ? this.stopping.signal : undefined;
      return (await this.client.call("task.next", input, { signal })).claimed;
    } catch (error) {
      if (this.isStopping) return null;
      if (!isTransient(error)) throw error;
      this.options.onError?.(error);
      await sleep(RETRY_MS);
      return null;
    }
  }

  /** Returns the next task, if finishing this one brought it. */
  private async perform(task: LeasedTask): Promise<LeasedTask | null> {
    const { key, token } = task;
    const run = new TaskRun(this.client, task);
    this.runs.set(token, run);
    this.keeper.within(KEEP_AFTER_MS);
    let next: LeasedTask | null | undefined;
    try {
      if (this.isStopping) run.interrupt();
      const result = await run.race(this.handler);
      if (!this.isStopping) next = await this.handIns.add({ key, token, result });
      if (next === undefined) next = await this.handInAlone(run, result);
    } catch (error) {
      await this.giveUp(run, error);
      return null;
    } finally {
      this.runs.delete(token);
      run.end();
    }
    this.options.onDone?.(task);
    return next;
  }

  private async handInAlone(run: TaskRun, result: unknown): Promise<LeasedTask | null> {
    const { key, token } = run.task;
    try {
      const { claimed } = await this.report(run, () => {
        const next = !this.isStopping;
        const labels = next ? this.wanted.labels : undefined;
        return this.client.call("task.done", { key, token, result, next, labels });
      });
      return claimed ?? null;
    } catch (error) {
      if (await run.wasAccepted()) return null;
      throw error;
    }
  }

  private async giveUp(run: TaskRun, error: unknown): Promise<void> {
    const { client } = this;
    const { key, token } = run.task;
    const reason = messageOf(error).trim().slice(0, LIMITS.reasonChars) || "the handler threw";
    const final = error instanceof FinalFailure;
    const tell = (trouble: unknown): void => this.options.onError?.(trouble, run.task);
    if (!run.isInterrupted) tell(error);
    if (run.isLost) return;
    await this.report(run, () =>
      run.isInterrupted
        ? client.call("task.release", { key, token, reason, keep_assignee: true })
        : client.call("task.fail", { key, token, reason, final }),
    ).catch((refusal: unknown) => asBusError(refusal).code === "not_held" || tell(refusal));
  }

  /** Tries for as long as the lease may last. The token makes a repeat harmless. */
  private async report<T>(run: TaskRun, call: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (!isTransient(error) || run.signal.aborted) throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
