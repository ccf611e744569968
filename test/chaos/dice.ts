import { hash } from "node:crypto";

/** Seeded choices. A seed repeats the plan of a run, though never its timing. */
export class Dice {
  private readonly seed: string;
  private rolls = 0;

  constructor(seed: string) {
    this.seed = seed;
  }

  /** From 0 to `limit` − 1. */
  below(limit: number) {
    return Number.parseInt(hash("md5", `${this.seed} ${this.rolls++}`).slice(0, 12), 16) % limit;
  }

  oneIn(times: number) {
    return this.below(times) === 0;
  }

  pick<T>(items: readonly T[]) {
    return items[this.below(items.length)];
  }
}
