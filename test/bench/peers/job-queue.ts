import assert from "node:assert/strict";
import type { EventEmitter } from "node:events";
import type { Queue } from "../measure/queues.ts";

interface Producer {
  add(name: string, data: object, options: object): Promise<{ id?: string }>;
  close(): unknown;
}

interface Worker extends EventEmitter {
  run(): unknown;
  close(): unknown;
}

export async function checkJob(job: { data: { text?: string } }): Promise<void> {
  assert(job.data.text, "a job came without its text");
}

/** BullMQ's interface, which bunqueue shares. Both emit "completed" once the server confirms. */
export function jobQueue(producer: Producer, worker: Worker, jobOptions: object): Queue {
  return {
    async add(text) {
      assert((await producer.add("job", { text }, jobOptions)).id, "the job got no id");
    },
    consume(done, fail) {
      worker.on("completed", done);
      worker.on("failed", (_job, error) => fail(error));
      worker.on("error", fail);
      Promise.resolve(worker.run()).catch(fail);
    },
    async close() {
      await worker.close();
      await producer.close();
    },
  };
}
