import { DeadlineQueue } from "../../../packages/base/core/deadline-queue.ts";
import { Random } from "./random.ts";

/** Events at one instant are spread by this much, which keeps them in the order they were made. */
const NUDGE_MS = 1e-7;
const MAX_EVENTS = 2_000_000;

interface Event {
  at: number;
  run(): void;
  cancelled: boolean;
}

/** True time, in milliseconds from the start of the run, and all that is due to happen. */
export class Scheduler {
  now = 0;
  readonly random: Random;
  /** For keys and nonces, apart from `random`, so that how many are drawn moves no fault. */
  readonly entropy: Random;
  /** Where the story of a run goes, when one seed is replayed. */
  trace: ((line: string) => void) | undefined;
  private readonly queue = new DeadlineQueue<Event>(({ cancelled }) => !cancelled);
  private lastInstant = 0;
  private events = 0;

  constructor(seed: number) {
    this.random = new Random(seed);
    this.entropy = new Random(~seed);
  }

  note(who: string, what: string) {
    this.trace?.(`${this.now.toFixed(1).padStart(9)}  ${who.padEnd(8)} ${what}`);
  }

  /** The time, and later than it was at any earlier call. */
  instant() {
    this.lastInstant = Math.max(this.now, this.lastInstant + NUDGE_MS);
    return this.lastInstant;
  }

  /** For what runs beside the main story, which alone makes time pass. */
  sleep(ms: number) {
    return new Promise<void>((resolve) => void this.after(ms, resolve));
  }

  after(ms: number, run: () => void) {
    const event = { at: this.instant() + ms, run, cancelled: false };
    this.queue.add(event.at, event);
    return () => {
      event.cancelled = true;
    };
  }

  /** Runs events until `isDone`. The promises that one event settles all run before the next. */
  runUntil(isDone: () => boolean) {
    return new Promise<void>((resolve, reject) => {
      // A tick that is asked for from a microtask comes once no microtask is left.
      const stepWhenQuiet = () => queueMicrotask(() => process.nextTick(step));
      const step = () => {
        try {
          if (isDone()) return resolve();
          const event = this.queue.takeDue(Number.MAX_VALUE);
          if (!event || ++this.events > MAX_EVENTS) throw new Error("the run does not end");
          this.now = event.at;
          event.run();
          stepWhenQuiet();
        } catch (error) {
          reject(error);
        }
      };
      stepWhenQuiet();
    });
  }

  runFor(ms: number) {
    let over = false;
    this.after(ms, () => {
      over = true;
    });
    return this.runUntil(() => over);
  }
}
