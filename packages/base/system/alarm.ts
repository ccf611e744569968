import type { Cancel, Clock } from "./clock.ts";

/** Timers stand still while a machine sleeps, so a far deadline is looked at again this often. */
const LONGEST_NAP_MS = 5_000;

/** One timer for the next deadline. It may ring early: `ring` checks, then sets it again. */
export class Alarm {
  private ringsAt = Number.POSITIVE_INFINITY;
  private cancel: Cancel | undefined;
  private stopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  /** Rings within `ms`. Infinity asks for nothing. */
  within(ms: number): void {
    if (this.stopped || ms === Number.POSITIVE_INFINITY) return;
    const delay = Math.max(0, Math.min(ms, LONGEST_NAP_MS));
    const at = this.clock.steady() + delay;
    if (at >= this.ringsAt) return;
    this.cancel?.();
    this.ringsAt = at;
    this.cancel = this.clock.after(delay, () => {
      this.ringsAt = Number.POSITIVE_INFINITY;
      this.ring();
    });
  }

  stop(): void {
    this.stopped = true;
    this.cancel?.();
  }
}
