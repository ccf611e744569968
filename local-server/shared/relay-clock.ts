import type { Clock } from "../../packages/system/clock.ts";

/** Two clocks are taken to tick within a thousandth of each other. */
const DRIFT = 1.001;

export interface Instant {
  wall: number;
  steady: number;
}

export function instant(clock: Clock): Instant {
  return { wall: clock.wall(), steady: clock.steady() };
}

/**
 * The latest that the relay's clock can be showing. It counts from when a request was sent, since
 * the relay read its clock after that, and never compares the two machines' dates.
 */
export class RelayClock {
  private relay: number;
  private at: Instant;
  private floor = { relay: 0, steady: 0 };

  /** `offset` is what `offset()` gave before a restart. */
  constructor(
    private readonly clock: Clock,
    offset: number,
  ) {
    this.at = instant(clock);
    this.relay = this.at.wall + offset;
  }

  now(): number {
    return this.estimateAt(instant(this.clock));
  }

  /** The earliest that it can be showing. */
  earliest(): number {
    return this.floor.relay + (this.clock.steady() - this.floor.steady) / DRIFT;
  }

  offset(): number {
    return Math.ceil(this.now() - this.clock.wall());
  }

  /** The relay's clock showed `relay` at some time after `sent`. */
  reset(sent: Instant, relay: number): void {
    this.at = sent;
    this.relay = relay;
    this.floor = { relay, steady: this.clock.steady() };
  }

  /** Keeps the tighter of the two bounds, unless the old one has just proved wrong. */
  observe(sent: Instant, relay: number): void {
    if (relay < this.estimateAt(sent) || relay > this.now()) this.reset(sent, relay);
    else this.floor = { relay, steady: this.clock.steady() };
  }

  private estimateAt({ wall, steady }: Instant): number {
    // The steady clock misses a sleep, and the wall clock can be set back.
    return this.relay + DRIFT * Math.max(wall - this.at.wall, steady - this.at.steady);
  }
}
