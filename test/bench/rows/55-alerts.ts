import assert from "node:assert/strict";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import { Receiver } from "../../support/receiver.ts";
import type { Bench } from "../frame/bench.ts";
import { type Side, suite } from "../frame/suite.ts";
import { IN_FLIGHT, inLanes, throughput, times } from "../measure/timing.ts";
import { startHome } from "../ours/servers.ts";

async function startReceiver(bench: Bench): Promise<Receiver> {
  const receiver = await new Receiver().start();
  bench.defer(async () => receiver.close());
  return receiver;
}

function cycles(name: string, client: Client, { inputs }: Bench): Side {
  return throughput(name, async () => {
    const resource = inputs.key();
    assert.equal((await client.call("claim", { resource, reason: "merge" })).result, "held");
    await client.call("release", { resource });
  });
}

/** One sample is one burst: the ms from its first event until the receiver has them all. */
function burst(size: number, client: Client, receiver: Receiver, { inputs }: Bench): Side {
  return {
    name: `${size.toLocaleString("en-US")} events`,
    async measure() {
      const next = receiver.request(receiver.received.length + 1);
      const start = performance.now();
      await inLanes(IN_FLIGHT, times(size), () =>
        client.call("publish", { type: "build.failed", payload: inputs.word(100) }),
      );
      assert.equal((await next).alert.data.entries.length, size);
      return { value: performance.now() - start };
    },
  };
}

export default suite({
  start: async () => undefined,
  rows: [
    {
      name: "one alert for a burst of 1,000 events, against 10",
      unit: "ms",
      atMost: 1.5,
      async sides(_, bench) {
        const [{ client }, receiver] = [await startHome(bench), await startReceiver(bench)];
        await client.call("webhook.add", { url: receiver.url, types: ["build"] });
        return {
          ours: burst(1_000, client, receiver, bench),
          baselines: [burst(10, client, receiver, bench)],
        };
      },
    },
    {
      name: "claim and release with 20 webhooks for alerts, half of them hung, against none",
      unit: "cycles/s",
      atLeast: 0.8,
      async sides(_, bench) {
        const [hooked, plain] = [await startHome(bench), await startHome(bench)];
        const receiver = await startReceiver(bench);
        receiver.answer = () => undefined;
        for (let n = 0; n < 20; n++) {
          // Half hang on the claims' events. The others search them for what needs a person.
          const types = n % 2 === 0 ? ["bus.claim"] : undefined;
          await hooked.client.call("webhook.add", { url: `${receiver.url}/${n}`, types });
        }
        return {
          ours: cycles("20 webhooks", hooked.client, bench),
          baselines: [cycles("none", plain.client, bench)],
        };
      },
    },
  ],
});
