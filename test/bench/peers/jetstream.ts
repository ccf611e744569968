import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { AckPolicy, jetstreamManager, StorageType } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { startEmbeddedNats } from "../../../relay/nats-server/embedded.ts";
import { type Bench, progress } from "../frame/bench.ts";
import type { Side } from "../frame/suite.ts";
import { latency } from "../measure/timing.ts";

const STREAM = "messages";

/** From publishing to a synced stream until a durable consumer has the message, in ms. */
export async function jetStreamDelivery(bench: Bench): Promise<Side> {
  const nats = await startEmbeddedNats({ dataDir: bench.directory(), progress });
  bench.defer(nats.stop);
  const open = async () => {
    const connection = await connect({ servers: nats.url, token: nats.token, reconnect: false });
    bench.defer(() => connection.close());
    return jetstreamManager(connection);
  };
  const [sender, recipient] = [await open(), await open()];
  await sender.streams.add({ name: STREAM, subjects: [STREAM], storage: StorageType.File });
  await recipient.consumers.add(STREAM, { durable_name: "inbox", ack_policy: AckPolicy.Explicit });
  const consumer = await recipient.jetstream().consumers.get(STREAM, "inbox");
  const inbox = new EventEmitter();
  const subscription = await consumer.consume({
    callback: (message) => void inbox.emit("message", message),
  });
  bench.defer(() => subscription.stop());
  const publisher = sender.jetstream();
  return latency(
    "JetStream (sync always), publish to consume",
    async () => {
      const text = bench.inputs.text();
      const arrival = once(inbox, "message");
      const stored = publisher.publish(STREAM, text);
      const [message] = await Promise.race([arrival, stored.then(() => arrival)]);
      return { text, stored, message };
    },
    async ({ text, stored, message }) => {
      assert.equal(message.seq, (await stored).seq);
      assert.equal(message.string(), text);
      assert(await message.ackAck(), "JetStream did not take the acknowledgement");
    },
  );
}
