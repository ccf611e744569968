// bunqueue's client runs only under Bun, so this program takes its samples: one for each line read.
import { createInterface } from "node:readline";
import { messageOf } from "../../../packages/base/core/errors.ts";
import { Inputs } from "../frame/inputs.ts";
import { adds, drains, type QueueService } from "../measure/queues.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import { checkJob, jobQueue } from "./job-queue.ts";

const [library = "", port, seed] = process.argv.slice(2);
const { Queue, Worker } = await import(library);
const inputs = new Inputs(Number(seed));
const connection = { host: "127.0.0.1", port: Number(port) };

const service: QueueService = {
  name: "bunqueue",
  async open() {
    const name = inputs.word(12);
    const worker = new Worker(name, checkJob, {
      connection,
      concurrency: IN_FLIGHT,
      batchSize: IN_FLIGHT,
      autorun: false,
    });
    return jobQueue(new Queue(name, { connection }), worker, { durable: true });
  },
};

for await (const line of createInterface(process.stdin)) {
  const [workload, ms] = line.split(" ");
  const side = (workload === "adds" ? adds : drains)({ inputs }, service);
  const reply = await side.measure(Number(ms)).catch((error) => ({ error: messageOf(error) }));
  console.log(JSON.stringify(reply));
}
