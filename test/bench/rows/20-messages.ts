import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { suite } from "../frame/suite.ts";
import { latency, SERIAL_WARM_UPS } from "../measure/timing.ts";
import { floorOfCrossing } from "../ours/floor.ts";
import { startHome, startRelay } from "../ours/servers.ts";
import { jetStreamDelivery } from "../peers/jetstream.ts";

export default suite({
  async start(bench) {
    const relay = await startRelay(bench);
    const [here, there] = await Promise.all(
      ["here", "there"].map((name) => startHome(bench, { relay, name })),
    );
    for (const { client } of [here, there]) await client.call("join", { description: "bench" });
    const inbox = new EventEmitter();
    const reading = new AbortController();
    bench.defer(() => reading.abort());
    (async () => {
      for await (const message of there.client.messages(reading)) inbox.emit("message", message);
    })().catch((error) => inbox.emit("error", error));
    return { sender: here.client, inbox };
  },
  rows: [
    {
      name: "a crossed question, from send to the recipient's client",
      unit: "ms",
      atMost: 4,
      warmUps: SERIAL_WARM_UPS,
      sides: async ({ sender, inbox }, bench) => ({
        ours: latency(
          "bus client, two local servers and relay",
          async () => {
            const ask = bench.inputs.text();
            const arrival = once(inbox, "message");
            const sent = sender.call("question", {
              to: "bench@there",
              ref: bench.inputs.key(),
              ask,
            });
            const [message] = await Promise.race([arrival, sent.then(() => arrival)]);
            return { ask, sent, message };
          },
          async ({ ask, sent, message }) => {
            assert.equal(message.seq, (await sent)[0].seq);
            assert.equal(JSON.parse(message.fields).ask, ask);
          },
        ),
        baselines: [await jetStreamDelivery(bench)],
        beside: [await floorOfCrossing(bench)],
      }),
    },
  ],
});
