import type { Sample, Side } from "../frame/suite.ts";
import { median, quantile } from "./statistics.ts";

export const IN_FLIGHT = 64;
/** V8 takes this many samples to compile what runs in three processes. */
export const WARM_UPS = 4;
const FEWEST_TIMINGS = 5;

/** A lane is one of the concurrent callers, numbered from 0. It has one operation in flight. */
export type Operation = (lane: number) => Promise<unknown>;

/** Repeats `operation` in every lane while `more` says so, or until one fails. Returns the count. */
export async function inLanes(lanes: number, more: () => boolean, operation: Operation) {
  let count = 0;
  let failed = false;
  const run = async (lane: number) => {
    while (!failed && more()) {
      await operation(lane);
      count += 1;
    }
  };
  try {
    await Promise.all(Array.from({ length: lanes }, (_, lane) => run(lane)));
  } catch (error) {
    failed = true;
    throw error;
  }
  return count;
}

export function forMs(ms: number): () => boolean {
  const end = performance.now() + ms;
  return () => performance.now() < end;
}

export function times(count: number): () => boolean {
  let left = count;
  return () => left-- > 0;
}

/** Times `work`, which returns how many operations it finished. */
export async function perSecond(work: () => Promise<number>): Promise<Sample> {
  const start = performance.now();
  const count = await work();
  return { value: (count * 1000) / (performance.now() - start) };
}

/** Operations per second. */
export function throughput(name: string, operation: Operation, inFlight = IN_FLIGHT): Side {
  return { name, measure: (ms) => perSecond(() => inLanes(inFlight, forMs(ms), operation)) };
}

/** p50 and p99 in ms, one call at a time. `after` tidies up each call, and is not timed. */
export function latency<T>(
  name: string,
  operation: () => Promise<T>,
  after?: (result: T) => unknown,
): Side {
  return {
    name,
    async measure(ms) {
      const timings: number[] = [];
      const more = forMs(ms);
      while (more() || timings.length < FEWEST_TIMINGS) {
        const start = performance.now();
        const result = await operation();
        timings.push(performance.now() - start);
        await after?.(result);
      }
      return { value: median(timings), p99: quantile(timings, 0.99) };
    },
  };
}

/** The baseline of a row whose target is a fixed amount, such as serving within 2,000 ms. */
export function budget(value: number): Side {
  return { name: "budget (not a measurement)", measure: async () => ({ value }) };
}
