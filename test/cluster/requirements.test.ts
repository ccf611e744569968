import { once } from "node:events";
import { type AddressInfo, createServer, connect as dial } from "node:net";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
import { messageOf } from "../../packages/base/core/errors.ts";
import { connectNats } from "../../relay/nats/backend.ts";
import { outsideNats } from "../operating/outside-nats.ts";
import { worldForFile } from "../support/lifetime.ts";
import { startNatsCluster } from "../support/nats.ts";

const world = worldForFile();

const startRelay = (url: string, ...flags: string[]) =>
  world.run([
    ...["relay", "start", "--listen", "127.0.0.1:0", "--data", `data-${crypto.randomUUID()}`],
    ...["--nats", url, ...flags],
  ]);

async function openStore(options, replicas = 1) {
  const backend = await connectNats(options, replicas);
  return backend.openStore([]).finally(() => backend.close());
}

/** The relay gives NATS two seconds to answer, and then tries again. So does this. */
const opening = (options, replicas = 1) =>
  expect.poll(() => openStore(options, replicas).then(() => "opened", messageOf));

/** A real server behind a proxy that changes the version in its greeting. */
async function claimingVersion(version: string) {
  const { port } = new URL((await outsideNats(world)).url);
  const proxy = createServer((client) => {
    const server = dial(Number(port), "127.0.0.1");
    for (const socket of [client, server]) socket.on("error", () => socket.destroy());
    const relabel = (text: string) => text.replace(/"version":"[^"]+"/, `"version":"${version}"`);
    client.pipe(server).setEncoding("latin1");
    server.on("data", (text) => client.write(relabel(text), "latin1"));
    client.on("close", () => server.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  world.onClose(() => proxy.close());
  return `nats://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
}

test("a nats-server that is too old is refused, with the version to use", async () => {
  expect(await startRelay(await claimingVersion("2.10.22"))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/2\.10\.22 is too old.*Use 2\.10\.23 or later/),
  });
  const servers = await claimingVersion("2.12.7");
  await opening({ servers }, 3).toMatch(/two writers win. Use 2\.12\.8 or later/);
  await opening({ servers }, 1).toBe("opened");
});

test("replicas without a cluster, and a small max_payload, are refused", async () => {
  const servers = (await outsideNats(world, "max_payload: 64KB")).url;
  await opening({ servers }, 3).toMatch("Leave out --replicas");
  await opening({ servers }, 1).toMatch("Set its max_payload to 1MB");
});

test.for([
  [{ storage: "memory" }, "is kept in memory"],
  [{ persist_mode: "async" }, "is written to disk only after it answers"],
  [{ max_age: 600e9 }, "drops what is old"],
  [{ max_bytes: 1e6, discard: "old" }, "drops what is old"],
])("a bucket made with %j is refused", async ([settings, fault]) => {
  const servers = (await outsideNats(world)).url;
  const connection = await connect({ servers });
  onTestFinished(() => connection.close());
  const { streams } = await jetstreamManager(connection);
  await streams.add({ name: "KV_bus", subjects: ["$KV.bus.>"], ...settings });
  await opening({ servers }).toMatch(`KV_bus ${fault}`);
});

test("the relay warns that it cannot see whether an outside NATS syncs, and not of its own", async () => {
  const outside = await world.relay("--nats", (await outsideNats(world)).url);
  await expect.poll(() => outside.log).toContain("sync_interval: always");
  const own = await world.relay();
  await expect.poll(() => own.log).toContain("role changed");
  expect(own.log).not.toContain("sync_interval");
});

test("a snapshot of many chunks is read back whole, and a damaged one is not", {
  retry: { count: 2, condition: /timeout/i },
}, async () => {
  const servers = (await outsideNats(world)).url;
  const backend = await connectNats({ servers }, 1);
  onTestFinished(() => backend.close());
  const store = await backend.openStore([]);
  const bytes = Buffer.from(crypto.randomUUID().repeat(20_000));
  for (const batch of [5, 9, 7]) await store.saveSnapshot(batch, ReadableStream.from([bytes]));
  const newest = await store.newestSnapshot();
  expect([newest?.batch, newest && bytes.equals(newest.bytes)]).toEqual([9, true]);

  const connection = await connect({ servers });
  onTestFinished(() => connection.close());
  const { streams } = await jetstreamManager(connection);
  const { name } = (await streams.info(`OBJ_bus-${store.id}`)).config;
  await streams.deleteMessage(name, (await streams.info(name)).state.first_seq);
  await expect(store.newestSnapshot()).rejects.toThrow("snapshot 9 is damaged");
});

test("more replicas are added to a store that has fewer, and none is ever dropped", async () => {
  const cluster = await startNatsCluster();
  onTestFinished(cluster.stop);
  const options = { servers: cluster.urls, token: cluster.token };
  const open = (replicas: number) => opening(options, replicas).toBe("opened");
  const connection = await connect(options);
  onTestFinished(() => connection.close());
  const replicas = async () => {
    const streams = await (await jetstreamManager(connection)).streams.list().next();
    return streams.map(({ config }) => config.num_replicas);
  };
  await open(1);
  await expect.poll(replicas).toEqual([1, 1, 1]);
  await open(3);
  await open(1);
  await expect.poll(replicas).toEqual([3, 3, 3]);
});
