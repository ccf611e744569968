import type { LinkRequest } from "../../packages/base/protocol/index.ts";
import type { Cancel, Clock } from "../../packages/base/system/index.ts";

// A home's secret changes at each connection and as the home works, so a copy of the home soon has
// one that no longer counts. It changes in three steps, each on disk before the next:
//
//   1. the relay accepts the old secret and the new one, and sends the new one;
//   2. the home stores the new one in place of the old, and says so;
//   3. the relay accepts only the new one.
//
// Whichever side stops, and wherever, the home has a secret that the relay accepts.

const AT_MOST_EVERY_MS = 1_000;
/** Less than a call waits for its server to connect. */
const CHALLENGE_MS = 2_000;

interface RenewalOptions {
  clock: Clock;
  /** Step 1. */
  offer(old: string, fresh: string): void;
  /** The home did not meet a challenge, so its connection is dead. */
  giveUp(): void;
}

/** Decides when to change the secret of one connection's home. */
export class SecretRenewal {
  private offered: string | undefined;
  private offeredAt = -Infinity;
  private isDue = true;
  /** Nothing is offered before the first request, as a hello may arrive late, with an old secret. */
  private hasSpoken = false;
  private readonly rivals: (() => void)[] = [];
  private cancelChallenge: Cancel | undefined;

  constructor(
    private secret: string,
    private readonly options: RenewalOptions,
  ) {}

  /** Call it after each request. One that `changed` the state makes a new secret due. */
  served(request: LinkRequest, changed: boolean): void {
    this.hasSpoken = true;
    if (request.op !== "renewSecret") this.isDue ||= changed;
    else if (request.secret === this.offered) {
      this.secret = request.secret;
      this.offered = undefined;
      this.settle();
    }
    this.offerIfDue();
  }

  /**
   * A second connection has shown the secret: the same home, which took this one for dead, or a
   * copy. Calls `decide` once this one has ended, or has a secret that a copy lacks.
   */
  challenge(decide: () => void): void {
    this.rivals.push(decide);
    this.cancelChallenge ??= this.options.clock.after(CHALLENGE_MS, this.options.giveUp);
    this.offerIfDue();
  }

  /** Ends the challenge, if there is one. */
  settle(): void {
    this.cancelChallenge?.();
    this.cancelChallenge = undefined;
    for (const decide of this.rivals.splice(0)) this.options.clock.soon(decide);
  }

  private offerIfDue(): void {
    const { clock, offer } = this.options;
    if (!this.hasSpoken || this.offered !== undefined) return;
    const isTime = this.isDue && clock.steady() >= this.offeredAt + AT_MOST_EVERY_MS;
    if (!isTime && this.rivals.length === 0) return;
    this.isDue = false;
    this.offeredAt = clock.steady();
    this.offered = clock.randomId();
    offer(this.secret, this.offered);
  }
}
