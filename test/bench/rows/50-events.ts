import assert from "node:assert/strict";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { deliveries, type QueueService } from "../measure/queues.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import { startHome } from "../ours/servers.ts";
import { startRedis } from "../peers/redis.ts";

/** One entry a publish. Like the peer's worker, the consumer has 64 at most, and asks as it acks. */
function consumerGroup(bench: Bench, client: Client): QueueService {
  return {
    name: "bus client and local server",
    async open() {
      const group = { stream: "commands", group: bench.inputs.word(12) } as const;
      await client.call("stream.consume", { ...group, from_now: true });
      const closing = new AbortController();
      const take = () =>
        client.call("stream.consume", { ...group, count: IN_FLIGHT, wait: "1m" }, closing);
      const ack = async (ids: number[], done: () => void) => {
        assert.equal((await client.call("stream.ack", { ...group, ids })).acked, ids.length);
        for (const _ of ids) done();
      };
      const work = async (done: () => void) => {
        for (let { entries } = await take(); ; ) {
          for (const { envelope } of entries) assert(envelope.payload.text);
          const ids = entries.map(({ stream_id }) => stream_id);
          [, { entries }] = await Promise.all([ack(ids, done), take()]);
        }
      };
      return {
        add: (text) =>
          client.call("publish", { stream: "commands", type: "job", payload: { text } }),
        consume(done, fail) {
          work(done).catch((error) => closing.signal.aborted || fail(error));
        },
        async close() {
          closing.abort();
          await client.call("stream.forget", group);
        },
      };
    },
  };
}

export default suite({
  start: async (bench) => ({ home: await startHome(bench), redis: await startRedis(bench) }),
  rows: [
    {
      name: "events, from publish to a consumer group's ack",
      unit: "events/s",
      atLeast: 2,
      sides: ({ home, redis }, bench) => ({
        ours: deliveries(bench, consumerGroup(bench, home.client)),
        baselines: [deliveries(bench, redis.bullMq)],
      }),
    },
  ],
});
