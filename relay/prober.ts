import { Alarm, type Clock, type Deferred, deferred } from "../packages/base/system/index.ts";
import type { Backend } from "./journal/index.ts";

const PROBE_EVERY_MS = 100;
/** Unanswered probes are counted and not timed, so a pause of this relay accuses nobody. */
const SILENT_AFTER = 3;
const VACANT_AFTER = 7;

/** Keeps asking whether another relay is active. Only liveness rests on it, never safety. */
export class Prober {
  private unanswered = 0;
  /** Settles at the next change of that count. */
  private counted: Deferred<void> = deferred();
  private hasFailed = false;
  private isStopped = false;
  private readonly alarm: Alarm;

  constructor(
    private readonly backend: Backend,
    clock: Clock,
    private readonly answered: () => void,
  ) {
    this.alarm = new Alarm(clock, () => this.probe());
    this.probe();
  }

  /** Resolves once nobody listens for probes, or the last few have had no answer. */
  async silence(): Promise<void> {
    while (this.unanswered <= SILENT_AFTER) await this.counted.promise;
  }

  /** Whether a silence goes on for long enough to take over. Any answer ends it. */
  async isVacant(): Promise<boolean> {
    while (this.unanswered > SILENT_AFTER) {
      if (this.unanswered > VACANT_AFTER) return true;
      await this.counted.promise;
    }
    return false;
  }

  /** Whoever waits, now or later, gets `error`. */
  fail(error: unknown): void {
    this.hasFailed = true;
    this.counted.reject(error);
  }

  stop(): void {
    this.isStopped = true;
    this.alarm.stop();
  }

  private probe(): void {
    this.count(this.unanswered + 1);
    this.alarm.within(PROBE_EVERY_MS);
    this.backend.probe().then(
      (answer) => {
        if (answer === "nobody") this.count(Number.POSITIVE_INFINITY);
        if (answer !== "active" || this.isStopped) return;
        this.count(0);
        this.answered();
      },
      (error: unknown) => this.fail(error),
    );
  }

  private count(unanswered: number): void {
    if (this.hasFailed) return;
    this.unanswered = unanswered;
    this.counted.resolve();
    this.counted = deferred();
  }
}
