/** A seeded source of chance (sfc32). Nothing in a run may draw from any other. */
export class Random {
  private a = 0x9e3779b9;
  private b = 0x243f6a88;
  private c: number;
  private d = 1;

  constructor(seed: number) {
    this.c = seed | 0;
    for (let i = 0; i < 16; i++) this.next();
  }

  /** From 0 up to 1. */
  next() {
    const sum = (this.a + this.b + this.d) | 0;
    this.d = (this.d + 1) | 0;
    this.a = this.b ^ (this.b >>> 9);
    this.b = (this.c + (this.c << 3)) | 0;
    this.c = (((this.c << 21) | (this.c >>> 11)) + sum) | 0;
    return (sum >>> 0) / 2 ** 32;
  }

  between(low: number, high: number) {
    return low + this.next() * (high - low);
  }

  below(limit: number) {
    return Math.floor(this.next() * limit);
  }

  chance(odds: number) {
    return odds > 0 && this.next() < odds;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }

  /** Each choice by the toss of a coin, and at least one. */
  some<T>(choices: readonly T[]): T[] {
    const chosen = choices.filter(() => this.chance(0.5));
    return chosen.length > 0 ? chosen : [this.pick(choices)];
  }

  bytes(length: number) {
    return Uint8Array.from({ length }, () => this.below(256));
  }

  id() {
    return `${this.below(2 ** 30).toString(36)}${this.below(2 ** 30).toString(36)}`;
  }
}
