import { messageOf } from "../../packages/base/core/index.ts";
import type { Clock, Log } from "../../packages/base/system/index.ts";
import type { SharedState, Transaction } from "../state/index.ts";
import type { SegmentStore } from "./store.ts";

const RETRY_MS = 5_000;

export interface ArchiveOptions {
  clock: Clock;
  log: Log;
  state: SharedState;
  store: SegmentStore;
  segmentChars: number;
  /** Changes the state, and resolves once that is committed. Rejects once the term is over. */
  run(work: (txn: Transaction) => void): Promise<void>;
}

/**
 * Moves the older part of a log from the state to the store, off the path of any request. A segment
 * has a fresh name, and counts only once the journal names it. So a relay that has been replaced can
 * leave litter, and harm nothing.
 */
export abstract class Archiver {
  private mayHaveLitter = false;
  private isWorking = false;
  private isStopped = false;
  private pausedUntil = 0;

  constructor(
    protected readonly options: ArchiveOptions,
    /** What the log is of, for the warning. */
    private readonly subject: string,
  ) {}

  protected abstract hasWork(): boolean;
  /** It never runs twice at once, nor during a sweep. */
  protected abstract work(): Promise<void>;
  /** The segments that the state has in this store. */
  protected abstract segments(): { name: string }[];

  /** Call it after each commit, and now and then. */
  wake(): void {
    const { clock, log } = this.options;
    if (this.isWorking || this.isStopped || clock.steady() < this.pausedUntil) return;
    if (!this.hasWork() && !this.mayHaveLitter) return;
    this.isWorking = true;
    this.sweepAndWork()
      .catch((error: unknown) => {
        this.mayHaveLitter = true;
        if (this.isStopped) return;
        this.pausedUntil = clock.steady() + RETRY_MS;
        log.warn({ why: messageOf(error) }, `cannot write the history of ${this.subject}`);
      })
      .finally(() => {
        this.isWorking = false;
        this.wake();
      });
  }

  /** The store may have segments that the state does not name. */
  sweepSoon(): void {
    this.mayHaveLitter = true;
  }

  stop(): void {
    this.isStopped = true;
  }

  private async sweepAndWork(): Promise<void> {
    if (this.mayHaveLitter) await this.sweep();
    await this.work();
  }

  /**
   * The commit after the list proves that no successor had begun when the list was made. So a name
   * in it that the journal lacks is one that no relay can record any more.
   */
  private async sweep(): Promise<void> {
    const { store, run } = this.options;
    this.mayHaveLitter = false;
    const litter = new Set(await store.list());
    if (litter.size === 0) return;
    await run(() => {
      for (const { name } of this.segments()) litter.delete(name);
    });
    for (const name of litter) await store.remove(name);
  }
}
