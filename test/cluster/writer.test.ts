import { Kvm } from "@nats-io/kv";
import { connect, type Msg } from "@nats-io/transport-node";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Writer } from "../../relay/nats/writer.ts";
import { outsideNats } from "../operating/outside-nats.ts";
import { World } from "../support/world.ts";

const PATIENCE_MS = 60_000;
const world = new World();
afterAll(() => world.close());
const bytes = (text: string) => Buffer.from(text);

async function open() {
  const connection = await connect({ servers: (await outsideNats(world)).url });
  onTestFinished(() => connection.close());
  return connection;
}

test("a swap lands only at the revision that it names", async () => {
  const connection = await open();
  const bucket = await new Kvm(connection).create("b");
  const writer = new Writer(connection, "b", PATIENCE_MS);
  const first = await writer.swap("k", bytes("one"), 0);
  await expect(writer.swap("k", bytes("lost"), 0)).rejects.toThrow("wrong last sequence");
  const second = await writer.swap("k", bytes("two"), first);
  await expect(writer.swap("k", bytes("lost"), first)).rejects.toThrow("wrong last sequence");
  const entry = await bucket.get("k");
  expect([entry?.string(), entry?.revision]).toEqual(["two", second]);
});

test("a swap that nobody takes fails", async () => {
  const writer = new Writer(await open(), "missing", PATIENCE_MS);
  await expect(writer.swap("k", bytes("one"), 0)).rejects.toThrow("no node of NATS takes writes");
});

test("a late answer is not taken for the next write's", async () => {
  const connection = await open();
  let unanswered: Msg | undefined;
  connection.subscribe("$KV.slow.*", {
    callback(_error, write) {
      unanswered?.respond('{"seq":1}');
      unanswered = write;
    },
  });
  const writer = new Writer(connection, "slow", 200);
  await expect(writer.swap("k", bytes("one"), 0)).rejects.toThrow("timeout");
  await expect(writer.swap("k", bytes("two"), 0)).rejects.toThrow("timeout");
});
