import { countBefore } from "../index.ts";
import type { Holding } from "./records.ts";

/** How many ended holdings the order may keep, beyond one for each that the table has. */
const SLACK = 1_000;

/** Sorts the oldest first. */
export function byAge(a: Holding, b: Holding): number {
  return a.claimedAt - b.claimedAt || a.token - b.token;
}

/**
 * Finds a table's newest holdings without visiting the rest. The order is built at the first read,
 * and given up when reads have stopped, so claims pay nothing for it while nobody looks.
 */
export class NewestHoldings {
  /** Oldest first, as they were when added. One that has ended stays until a read passes it. */
  private order: Holding[] | undefined;

  constructor(private readonly holdings: ReadonlyMap<string, Holding>) {}

  add(holding: Holding): void {
    const { order } = this;
    if (!order) return;
    const at = countBefore(order, (other) => byAge(other, holding) < 0);
    const next = order[at];
    order.splice(at, next?.key === holding.key && byAge(next, holding) === 0 ? 1 : 0, holding);
    if (order.length > 2 * this.holdings.size + SLACK) this.order = undefined;
  }

  /** The `most` newest that are live, newest first. */
  list(most: number): Holding[] {
    this.order ??= [...this.holdings.values()].sort(byAge);
    const found: Holding[] = [];
    while (found.length < most) {
      const added = this.order.pop();
      if (!added) break;
      const current = this.holdings.get(added.key);
      if (current && !current.lapsed && byAge(current, added) === 0) found.push(current);
    }
    for (const holding of found.toReversed()) this.order.push(holding);
    return found;
  }
}
