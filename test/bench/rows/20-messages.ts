import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { latency, WARM_UPS } from "../measure/timing.ts";
import { floorOfCrossing } from "../ours/floor.ts";
import { startHome, startRelay } from "../ours/servers.ts";
import { jetStreamDelivery } from "../peers/jetstream.ts";

const NAMES = ["here", "there"];

/** Times a question from the first client's server to the second client. */
async function crossing(bench: Bench, name: string, [sender, recipient]: Client[]) {
  for (const client of [sender, recipient]) await client.call("join", { description: "bench" });
  const inbox = new EventEmitter();
  const reading = new AbortController();
  bench.defer(() => reading.abort());
  (async () => {
    for await (const message of recipient.messages(reading)) inbox.emit("message", message);
  })().catch((error) => inbox.emit("error", error));
  return latency(
    name,
    async () => {
      const ask = bench.inputs.text();
      const arrival = once(inbox, "message");
      const sent = sender.call("question", { to: "bench@there", ref: bench.inputs.key(), ask });
      const [message] = await Promise.race([arrival, sent.then(() => arrival)]);
      return { ask, sent, message };
    },
    async ({ ask, sent, message }) => {
      assert.equal(message.seq, (await sent)[0].seq);
      assert.equal(JSON.parse(message.fields).ask, ask);
    },
  );
}

async function twoServers(bench: Bench) {
  const relay = await startRelay(bench);
  const homes = await Promise.all(NAMES.map((name) => startHome(bench, { relay, name })));
  return homes.map(({ client }) => client);
}

export default suite({
  start: async () => undefined,
  rows: [
    {
      name: "a crossed question, from send to the recipient's client",
      unit: "ms",
      atMost: 4,
      warmUps: WARM_UPS,
      sides: async (_, bench) => ({
        ours: await crossing(
          bench,
          "bus client, two local servers and relay",
          await twoServers(bench),
        ),
        baselines: [await jetStreamDelivery(bench)],
        beside: [await floorOfCrossing(bench)],
      }),
    },
  ],
});
