import { setTimeout as sleep } from "node:timers/promises";
import { Multimap } from "../../base/core/multimap.ts";
import { ignore } from "../../base/system/deferred.ts";

/**
 * A server takes a thread's second claim for a renewal, so it cannot keep two holds by one thread
 * apart. This does, for those on one connection.
 */
export class HoldTurns {
  /** The first in each line has its turn. The others sleep until they are aborted. */
  private readonly lines = new Multimap<string, AbortController>();

  /** Resolves with what ends the turn, or with undefined if that did not come in time. */
  async take(
    name: string,
    waitMs: number,
    signal?: AbortSignal,
  ): Promise<(() => void) | undefined> {
    const place = new AbortController();
    const first = (): AbortController | undefined => this.lines.get(name).values().next().value;
    const leave = (): void => {
      this.lines.delete(name, place);
      first()?.abort();
    };
    this.lines.add(name, place);
    if (first() !== place && waitMs > 0) {
      const woken = AbortSignal.any([place.signal, signal ?? []].flat());
      await sleep(waitMs, undefined, { signal: woken, ref: false }).catch(ignore);
    }
    if (first() === place && !signal?.aborted) return leave;
    leave();
    signal?.throwIfAborted();
    return undefined;
  }
}
