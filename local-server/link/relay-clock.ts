import { type Clock, type Instant, instant } from "../../packages/base/system/index.ts";

/** Two clocks are taken to tick within a thousandth of each other. */
const DRIFT = 1.001;

/**
 * The latest that the relay's clock can be showing. It counts from when a request was sent, since
 * the relay read its clock after that, and never compares the two machines' dates.
 */
export class RelayClock {
  connected = false;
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
    const bound = relay > this.now() ? relay : Math.min(relay, this.estimateAt(sent));
    this.reset(sent, relay);
    this.relay = bound;
  }

  private estimateAt({ wall, uptime }: Instant): number {
    // The pause of a virtual machine shows only as a step of the wall clock. While there is a link,
    // the relay says within seconds whether that time has passed. Without one it must count.
    const wallMs = this.connected ? Number.NEGATIVE_INFINITY : wall - this.at.wall;
    return this.relay + DRIFT * Math.max(wallMs, uptime - this.at.uptime);
  }
}
