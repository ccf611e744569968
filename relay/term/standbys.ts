import type { Clock } from "../../packages/base/system/index.ts";

/** A standby reports about once a second. */
const SILENCE_MS = 10_000;

/** Where the standbys can be reached, as they have lately told the active relay. */
export class Standbys {
  private readonly heardAt = new Map<string, number>();

  constructor(private readonly clock: Clock) {}

  hear(urls: string[]): void {
    for (const url of urls) this.heardAt.set(url, this.clock.steady());
  }

  urls(): string[] {
    const since = this.clock.steady() - SILENCE_MS;
    for (const [url, at] of this.heardAt) if (at < since) this.heardAt.delete(url);
    return [...this.heardAt.keys()];
  }
}
