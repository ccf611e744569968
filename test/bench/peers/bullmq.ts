import type { Bench } from "../frame/bench.ts";
import type { QueueService } from "../measure/queues.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import { NPM_PEERS, npmPeers } from "./install.ts";
import { checkJob, jobQueue } from "./job-queue.ts";

export async function bullMq(bench: Bench, redis: string, address: object): Promise<QueueService> {
  const { Queue, Worker } = (await npmPeers())("bullmq");
  const connection = { ...address, retryStrategy: () => null };
  return {
    name: `BullMQ ${NPM_PEERS.bullmq} on ${redis}`,
    async open() {
      const name = bench.inputs.word(12);
      const producer = new Queue(name, { connection });
      const worker = new Worker(name, checkJob, {
        connection,
        concurrency: IN_FLIGHT,
        autorun: false,
      });
      await Promise.all([producer.waitUntilReady(), worker.waitUntilReady()]);
      return jobQueue(producer, worker, { removeOnComplete: true });
    },
  };
}
