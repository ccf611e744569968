import { Multimap } from "../core/index.ts";
import type { Clock } from "./clock.ts";

/** Calls that wait for news of something, by its name. */
export class Sleepers {
  private readonly byName = new Multimap<string, () => void>();

  constructor(private readonly clock: Clock) {}

  /** Resolves when `name` is woken, after `ms`, or when `signal` aborts. */
  sleep(name: string, ms: number, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        cancelTimeout();
        this.byName.delete(name, wake);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      const cancelTimeout = this.clock.after(ms, wake);
      this.byName.add(name, wake);
      signal.addEventListener("abort", wake);
    });
  }

  wake(name: string): void {
    if (this.byName.isEmpty()) return;
    for (const wake of this.byName.get(name)) wake();
  }

  /** Wakes everyone. */
  close(): void {
    for (const name of [...this.byName.keys()]) this.wake(name);
  }
}
