import type { Bench } from "../frame/bench.ts";
import type { Side } from "../frame/suite.ts";
import { forMs, inLanes, latency, perSecond, throughput } from "./timing.ts";

export const CONTENDERS = 16;

export type Release = () => Promise<unknown>;

export interface Locker {
  name: string;
  /** Resolves once `lane` holds `key`. This and the release throw unless they succeeded. */
  claim(key: string, lane: number): Promise<Release>;
}

/** Claims and releases per second, each of a key of its own. */
export function cycles(bench: Bench, locker: Locker, inFlight?: number): Side {
  const cycle = async (lane: number) => (await locker.claim(bench.inputs.key(), lane))();
  return throughput(locker.name, cycle, inFlight);
}

/** One uncontended claim, in ms. */
export function claimLatency(bench: Bench, locker: Locker): Side {
  return latency(
    locker.name,
    () => locker.claim(bench.inputs.key(), 0),
    (release) => release(),
  );
}

/** How often a second one key changes hands. The locker must wait for a key that is held. */
export function handOffs(bench: Bench, locker: Locker): Side {
  const contend = async (ms: number): Promise<number> => {
    const key = bench.inputs.key();
    let holder: number | undefined;
    let count = 0;
    await inLanes(CONTENDERS, forMs(ms), async (lane) => {
      const release = await locker.claim(key, lane);
      if (holder !== undefined && holder !== lane) count += 1;
      holder = lane;
      await release();
    });
    return count;
  };
  return { name: locker.name, measure: (ms) => perSecond(() => contend(ms)) };
}
