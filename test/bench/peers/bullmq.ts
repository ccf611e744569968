import { Batches } from "../../../packages/interfaces/client/batches.ts";
import type { Bench } from "../frame/bench.ts";
import type { QueueService } from "../measure/queues.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import { NPM_PEERS, npmPeers } from "./install.ts";
import { checkJob, jobQueue } from "./job-queue.ts";

/** With `bulk`, its adds are gathered as our client gathers ours, which a user would have to write. */
export async function bullMq(
  bench: Bench,
  redis: string,
  address: object,
  bulk = false,
): Promise<QueueService> {
  const { Queue, Worker } = (await npmPeers())("bullmq");
  const connection = { ...address, retryStrategy: () => null };
  return {
    name: `BullMQ ${NPM_PEERS.bullmq} on ${redis}${bulk ? ", by addBulk of 16" : ""}`,
    async open() {
      const name = bench.inputs.word(12);
      const producer = new Queue(name, { connection });
      const worker = new Worker(name, checkJob, {
        connection,
        concurrency: IN_FLIGHT,
        autorun: false,
      });
      await Promise.all([producer.waitUntilReady(), worker.waitUntilReady()]);
      const jobs = new Batches((some: object[]) => producer.addBulk(some));
      const gathering = {
        add: (name: string, data: object, opts: object) => jobs.add({ name, data, opts }),
        close: () => producer.close(),
      };
      return jobQueue(bulk ? gathering : producer, worker, { removeOnComplete: true });
    },
  };
}
