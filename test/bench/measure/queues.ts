import type { Inputs } from "../frame/inputs.ts";
import type { Sample, Side } from "../frame/suite.ts";
import { forMs, IN_FLIGHT, inLanes, perSecond, times } from "./timing.ts";

/** A drain's backlog for each ms of the sample. Every side drains the same number. */
const BACKLOG_PER_MS = 24;

export interface Queue {
  /** Resolves once the item is stored. */
  add(text: string, lane: number): Promise<unknown>;
  /** Starts consuming, 64 at a time. Calls `done` for each item whose completion is stored. */
  consume(done: () => void, fail: (error: unknown) => void): void;
  /** Resolves once the work that follows the answers is done too. It is part of the sample. */
  settle?(): Promise<unknown>;
  /** Stops consuming. */
  close(): Promise<unknown>;
}

export interface QueueService {
  name: string;
  /** An empty queue, for one sample. */
  open(): Promise<Queue>;
}

type Fill = (more: () => boolean) => Promise<number>;

/** Starts the consumers. The result waits until they have finished `total` items. */
function consume(queue: Queue): (total: number) => Promise<number> {
  let done = 0;
  let wake = () => {};
  const errors: unknown[] = [];
  queue.consume(
    () => {
      done += 1;
      wake();
    },
    (error) => {
      errors.push(error);
      wake();
    },
  );
  return (total) =>
    new Promise((resolve, reject) => {
      wake = () => {
        if (errors.length > 0) reject(errors[0]);
        else if (done >= total) resolve(total);
      };
      wake();
    });
}

function workload(run: (queue: Queue, fill: Fill, ms: number) => Promise<Sample>) {
  return ({ inputs }: { inputs: Inputs }, service: QueueService): Side => ({
    name: service.name,
    async measure(ms) {
      const queue = await service.open();
      const fill: Fill = (more) =>
        inLanes(IN_FLIGHT, more, (lane) => queue.add(inputs.text(), lane));
      try {
        return await run(queue, fill, ms);
      } finally {
        await queue.close();
      }
    },
  });
}

async function settled(queue: Queue, work: Promise<number>): Promise<number> {
  const count = await work;
  await queue.settle?.();
  return count;
}

/** Items added per second, with nobody consuming. */
export const adds = workload((queue, fill, ms) => perSecond(() => settled(queue, fill(forMs(ms)))));

/** Items of a backlog finished per second. */
export const drains = workload(async (queue, fill, ms) => {
  const backlog = await settled(queue, fill(times(ms * BACKLOG_PER_MS)));
  return perSecond(() => settled(queue, consume(queue)(backlog)));
});

/** Items per second from publish to consume, with both ends at work. */
export const deliveries = workload((queue, fill, ms) => {
  const finished = consume(queue);
  return perSecond(async () => finished(await fill(forMs(ms))));
});
