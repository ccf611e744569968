import { z } from "zod";
import type { StreamName } from "../../packages/base/protocol/envelope.ts";
import type { Store } from "../store/store.ts";

const gap = z.object({ first: z.int(), last: z.int() });

/** The ids that a stream skipped at each restore, because entries that are lost may have had them. */
export class Gaps {
  /** In rising order. */
  private readonly gaps: z.infer<typeof gap>[];
  private readonly key: string;

  constructor(
    private readonly store: Store,
    stream: StreamName,
  ) {
    this.key = `gaps in ${stream}`;
    this.gaps = store.readMeta(this.key, z.array(gap)) ?? [];
  }

  /** The highest id that was skipped, or 0. */
  get end(): number {
    return this.gaps.at(-1)?.last ?? 0;
  }

  add(first: number, last: number): void {
    this.gaps.push({ first, last });
    this.store.writeMeta(this.key, this.gaps);
  }

  /** The lowest id above `id` that was not skipped. */
  above(id: number): number {
    return this.gaps.reduce(
      (n, { first, last }) => (first <= n && n <= last ? last + 1 : n),
      id + 1,
    );
  }

  /** The highest id below `id` that was not skipped. */
  below(id: number): number {
    return this.gaps.reduceRight(
      (n, { first, last }) => (first <= n && n <= last ? first - 1 : n),
      id - 1,
    );
  }

  /** How many ids above `after`, up to `to`, were not skipped. */
  entriesBetween(after: number, to: number): number {
    const span = (low: number, high: number): number =>
      Math.max(0, Math.min(high, to) - Math.max(low, after));
    return this.gaps.reduce((n, { first, last }) => n - span(first - 1, last), span(after, to));
  }
}
