import { createHash } from "node:crypto";

const POOL_SIZE = 256;

/** Keys and texts drawn from a seed. They are drawn ahead, so that no side pays for them. */
export class Inputs {
  readonly #repositories: string[];
  readonly #texts: string[];
  #draws = 0;
  #keysUsed = 0;
  #textsUsed = 0;

  constructor(readonly seed: number) {
    const pool = (draw: () => string) => Array.from({ length: POOL_SIZE }, draw);
    const word = () => this.word(this.integer(3, 12));
    this.#repositories = pool(() => `${word()}/${word()}`);
    this.#texts = pool(() => Array.from({ length: this.integer(6, 36) }, word).join(" "));
  }

  /** Both ends are included. */
  integer(least: number, most: number): number {
    return least + (this.#bytes(6).readUIntBE(0, 6) % (most - least + 1));
  }

  word(length: number): string {
    return String.fromCharCode(...this.#bytes(length).map((byte) => 97 + (byte % 26)));
  }

  /** A pull request's resource key, never the same one twice. */
  key(): string {
    this.#keysUsed += 1;
    return `pr:${this.#repositories[this.#keysUsed % POOL_SIZE]}#${this.#keysUsed}`;
  }

  /** One line of 6 to 36 words, about 180 bytes. */
  text(): string {
    return this.#texts[this.#textsUsed++ % POOL_SIZE] ?? "";
  }

  #bytes(count: number): Buffer {
    const hash = createHash("shake256", { outputLength: count });
    return hash.update(`${this.seed}/${this.#draws++}`).digest();
  }
}
