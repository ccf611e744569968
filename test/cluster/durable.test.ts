import { join } from "node:path";
import { expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { startNatsCluster } from "../support/nats.ts";
import { ServerProcess } from "../support/server.ts";
import type { World } from "../support/world.ts";
import { answeredAt, callsIn, syncedAt, traced } from "./syncs.ts";

// `kill -9` spares the page cache, so only the system calls can show an answer that came too soon.

// As strace prints them.
const HELD = String.raw`\"result\":\"held\"`;
const RELAY_FRAME = String.raw`\"items\":`;

async function tracedRelay(world: World, ...flags: string[]) {
  const relay = await world.unstartedRelay(...flags);
  relay.prefix = await traced(join(world.dir, "relay-trace"));
  await relay.start();
  return relay;
}

/** Makes claims and sends messages, alone and many at once. Each has a marker of its own. */
async function work(server: ServerProcess, shared: boolean) {
  const markers: string[] = [];
  const call = async (op: string, input: (marker: string) => object) => {
    const marker = `m${crypto.randomUUID()}`;
    markers.push(marker);
    expect(await server.call("t", op, input(marker))).toMatchObject({ exit_code: 0 });
  };
  const claim = () => call("claim", (reason) => ({ resource: `lock:${reason}`, reason, shared }));
  // The relay sees no text of a message, but it does see a ref that is a resource.
  const send = () => call("question", (name) => ({ to: "t@b", ref: `lock:${name}`, ask: "why?" }));
  for (const one of shared ? [claim, send] : [claim]) {
    for (let i = 0; i < 3; i++) await one();
    // NATS compresses a batch of over 8 KiB in its Raft log, which would hide the markers.
    for (let i = 0; i < 2; i++) await Promise.all(Array.from({ length: 4 }, one));
  }
  return markers;
}

/** Each marker must be synced in `needed` of the `stores` before `answerer` shows it. */
async function expectSyncFirst(
  markers,
  answerer: string,
  sign: string,
  stores: string[],
  needed = 1,
) {
  const unanswered = () => {
    const calls = callsIn(answerer);
    return markers.filter((marker) => !answeredAt(calls, marker, sign));
  };
  await expect.poll(unanswered, { interval: 200 }).toEqual([]);
  const answers = callsIn(answerer);
  const disks = stores.map(callsIn);
  const early = markers.filter((marker) => {
    const answered = answeredAt(answers, marker, sign) ?? 0;
    return disks.filter((calls) => syncedAt(calls, marker) <= answered).length < needed;
  });
  expect(early).toEqual([]);
}

async function joinedServers(world: World, relay, prefix: string[] = []) {
  const servers = ["a", "b"].map((name) => new ServerProcess(world.machine(name)));
  servers[0].prefix = prefix;
  for (const server of servers) {
    await (await server.start()).machine.connect(relay);
    await server.call("t", "join", { description: "tests" });
  }
  return servers;
}

test("answered before durable: a sync precedes each answer, locally and at the relay", async () => {
  const world = worldForTest();
  const [local, atRelay] = ["server-trace", "relay-trace"].map((name) => join(world.dir, name));
  const [a] = await joinedServers(world, await tracedRelay(world), await traced(local));

  const shared = await work(a, true);
  await expectSyncFirst(shared, atRelay, RELAY_FRAME, [atRelay]);
  const claims = [...(await work(a, false)), ...shared.slice(0, shared.length / 2)];
  await expectSyncFirst(claims, local, HELD, [local]);

  // A receipt does not repeat the text, but it names the recipient.
  const recipients = Array.from({ length: 8 }, () => `r${crypto.randomUUID()}`);
  for (const thread of recipients) await a.call(thread, "claims");
  await Promise.all(recipients.map((to) => a.call("t", "note", { to, body: `for ${to}` })));
  const calls = () => callsIn(local);
  await expect.poll(() => recipients.every((to) => answeredAt(calls(), to, "sent"))).toBe(true);
  const all = calls();
  for (const to of recipients) {
    expect(syncedAt(all, `for ${to}`)).toBeLessThanOrEqual(answeredAt(all, to, "sent") ?? 0);
  }
});

test("answered before durable: on a cluster, two nodes of three have synced first", async () => {
  const world = worldForTest();
  const traceOf = ({ name }) => join(world.dir, `${name}-trace`);
  const strace = await traced("LOG");
  const cluster = await startNatsCluster({
    prepare(node) {
      node.prefix = strace.map((word) => (word === "LOG" ? traceOf(node) : word));
    },
  });
  world.onClose(cluster.stop);
  const relay = await tracedRelay(world, ...cluster.flags());
  const [a] = await joinedServers(world, relay);

  const markers = await work(a, true);
  const atRelay = join(world.dir, "relay-trace");
  await expectSyncFirst(markers, atRelay, RELAY_FRAME, cluster.nodes.map(traceOf), 2);
});
