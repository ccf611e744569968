import { jetstreamManager } from "@nats-io/jetstream";
import { connect, type Msg } from "@nats-io/transport-node";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { connectNats } from "../../relay/nats/backend.ts";
import { outsideNats } from "../operating/outside-nats.ts";
import { World } from "../support/world.ts";

const world = new World();
afterAll(() => world.close());
const bytes = (text: string) => Buffer.from(text);

async function open() {
  const servers = (await outsideNats(world)).url;
  const [backend, connection] = [await connectNats({ servers }, 1), await connect({ servers })];
  onTestFinished(async () => void (await Promise.all([backend.close(), connection.close()])));
  const store = await backend.openStore([]);
  const { streams } = await jetstreamManager(connection);
  return { store, connection, deleteBucket: () => streams.delete(`KV_bus-${store.id}`) };
}

test("a swap lands only at the revision that it names", async () => {
  const { store } = await open();
  const first = await store.write(1, bytes("one"), 0);
  await expect(store.write(1, bytes("lost"), 0)).rejects.toThrow("wrong last sequence");
  const second = await store.write(1, bytes("two"), first);
  await expect(store.write(1, bytes("lost"), first)).rejects.toThrow("wrong last sequence");
  const slot = await store.read(1);
  expect([Buffer.from(slot.bytes).toString(), slot.revision]).toEqual(["two", second]);
});

test("a swap that nobody takes fails", async () => {
  const { store, deleteBucket } = await open();
  await deleteBucket();
  await expect(store.write(1, bytes("one"), 0)).rejects.toThrow("no node of NATS takes writes");
});

test("a late answer is not taken for the next write's", async () => {
  const { store, connection, deleteBucket } = await open();
  await deleteBucket();
  let unanswered: Msg | undefined;
  connection.subscribe("$KV.>", {
    callback(_error, write) {
      unanswered?.respond('{"stream":"late","seq":1}');
      unanswered = write;
    },
  });
  await connection.flush();
  await expect(store.write(1, bytes("one"), 0)).rejects.toThrow("timeout");
  await expect(store.write(1, bytes("two"), 0)).rejects.toThrow("timeout");
});
