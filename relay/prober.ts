import { Alarm, type Clock, type Deferred, deferred } from "../packages/base/system/index.ts";
import type { Backend } from "./journal/index.ts";

const PROBE_EVERY_MS = 100;
/** They are counted and not timed, so a pause of this relay accuses nobody. */
const SILENT_PROBES = 7;

/** Keeps asking whether another relay is active. Only liveness rests on it, never safety. */
export class Prober {
  private unanswered = 0;
  private vacant: Deferred<void> = deferred();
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

  /** Nobody listens for probes, or none has been answered for a while. Any answer ends it. */
  get isVacant(): boolean {
    return this.unanswered > SILENT_PROBES;
  }

  /** Resolves once `isVacant`, and rejects if probes cannot be sent. */
  vacancy(): Promise<void> {
    return this.vacant.promise;
  }

  /** Whoever waits for a vacancy gets `error`. */
  fail(error: unknown): void {
    this.vacant.reject(error);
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
    if (this.isVacant && unanswered === 0) this.vacant = deferred();
    this.unanswered = unanswered;
    if (this.isVacant) this.vacant.resolve();
  }
}
