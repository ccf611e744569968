import { once } from "node:events";
import { createInterface } from "node:readline";
import { beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import type { Client } from "../../packages/interfaces/client/client.ts";
import { clientOf, httpOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

const world = worldForFile();
const machine = world.machine("here");
let bus: Client;
let url: string;
let key: string;
let readOnly: string;

beforeAll(async () => {
  ({ url } = await httpOf(machine));
  bus = await clientOf(machine, "a");
  ({ key } = await bus.call("key.create", { thread: "ci", wide: true }));
  ({ key: readOnly } = await bus.call("key.create", { thread: "viewer", read_only: true }));
});

async function http(path: string, body?: unknown, headers = {}) {
  const response = await fetch(url + path, {
    method: body === undefined ? "GET" : "POST",
    headers: { authorization: `Bearer ${key}`, ...headers },
    body: body === undefined ? undefined : JSON.stringify(body),
  });
  return { status: response.status, ...{ json: await response.json() } };
}

function listen(query = "", secret = readOnly, headers = {}) {
  const ws = new WebSocket(`${url}/ws${query}`, {
    headers: { authorization: `Bearer ${secret}`, ...headers },
  });
  const frames = [];
  ws.on("message", (data) => frames.push(JSON.parse(String(data))));
  world.onClose(() => ws.terminate());
  return { ws, frames };
}

const envelope = { type: "deploy", source: "pipeline", payload: { sha: "4f2a" } };

test("a command is published, consumed, acked or dead-lettered over HTTP, and survives kill -9", async () => {
  const keyed = { "idempotency-key": "once" };
  const first = { stream: "commands", stream_id: 1 };
  expect((await http("/commands", envelope, keyed)).json).toEqual(first);
  expect((await http("/commands", envelope, keyed)).json).toEqual({ ...first, replayed: true });
  await http("/commands", envelope);
  const { json } = await http(
    "/consume/commands?group=g&consumer=c&max_tries=1&ack_within=4h&count=1",
  );
  expect(json.entries).toMatchObject([
    { stream_id: 1, envelope: { ...envelope, publisher: "ci" } },
  ]);
  await machine.crash();
  await bus.call("status");
  expect((await http("/consume/commands/ack?group=g", { ids: [1] })).json).toEqual({ acked: 1 });
  await http("/consume/commands?group=g&ack_within=1s");
  await expect
    .poll(async () => (await http("/deadletter/recent?count=5")).json)
    .toMatchObject([{ stream_id: 2, group: "g", envelope }]);
});

test("the snapshot shows a posted event", async () => {
  await http("/events", { ...envelope, session_id: "s1" });
  expect((await http("/snapshot")).json.latest).toMatchObject([{ envelope: { session_id: "s1" } }]);
});

test.each([
  ["/events", { ...envelope, source: undefined }, "source"],
  ["/events", { ...envelope, payload: undefined }, "payload"],
  ["/events", { ...envelope, type: "bus.claim.ended" }, "type"],
  ["/events", { ...envelope, stream: "commands" }, "stream"],
  ["/consume/events", undefined, "group"],
  ["/consume/events?group=g&count=many", undefined, "count"],
  ["/consume/events?group=g&group=h", undefined, "group"],
  ["/consume/events/ack?group=g", { ids: ["x"] }, "ids"],
])("%s is refused for its field (%#)", async (path, body, field) => {
  const { status, json } = await http(path, body);
  expect([status, json.error.message]).toEqual([400, expect.stringContaining(field)]);
});

test("HEAD takes no entry, and no field of a request is dropped", async () => {
  const keyed = { ...envelope, idempotency_key: "in the body" };
  const { json: first } = await http("/commands", keyed);
  expect((await http("/commands", keyed)).json).toEqual({ ...first, replayed: true });
  expect((await http("/events?stream=commands", envelope)).status).toBe(400);
  const head = (path: string) =>
    fetch(url + path, { method: "HEAD", headers: { authorization: `Bearer ${key}` } });
  expect((await head("/health")).status).toBe(200);
  await head("/consume/commands?group=probed");
  expect((await http("/consume/commands?group=probed")).json.entries.at(-1)).toMatchObject({
    stream_id: first.stream_id,
    tries: 1,
  });
});

test("a thread's name cannot pass for the bus as a source", async () => {
  await expect(bus.as("Bus").call("publish", { type: "x" })).rejects.toThrow("kept for the bus");
});

test("/ws answers a ping", async () => {
  const { ws } = listen();
  await once(ws, "open");
  ws.ping("there?");
  expect(String(await once(ws, "pong"))).toBe("there?");
});

test("only /health needs no key, and a read-only key changes nothing", async () => {
  const statuses = (secret: string) =>
    Promise.all(
      [
        ["/health"],
        ["/snapshot"],
        ["/deadletter/recent"],
        ["/consume/events?group=x"],
        ["/events", envelope],
      ].map(
        async ([path, body]) =>
          (await http(path, body, { authorization: `Bearer ${secret}` })).status,
      ),
    );
  expect(await statuses("wrong")).toEqual([200, 401, 401, 401, 401]);
  expect(await statuses(readOnly)).toEqual([200, 200, 200, 403, 403]);
  await expect(once(listen("", "wrong").ws, "open")).rejects.toThrow("401");
  const origin = "https://other.example";
  await expect(once(listen("", key, { origin }).ws, "open")).rejects.toThrow("403");
  expect((await http("/openapi.json")).json.paths).toHaveProperty(["/consume/events/ack", "post"]);
});

test("/ws leaves no gap after its snapshot while claims pour in, and resumes from an id", async () => {
  let claimed = 0;
  const claim = () => bus.call("claim", { resource: `lock:${++claimed}`, reason: "r" });
  await claim();
  const { frames } = listen();
  await Promise.all(
    [1, 2, 3, 4].map(async () => {
      while (frames.length < 100) await claim();
    }),
  );
  const [{ snapshot }] = frames;
  // The server has events of its own, such as that a dead letter needs a person.
  const keys = () => [
    ...snapshot.claims.map(({ key }) => key),
    ...frames
      .filter(({ envelope }) => envelope?.type === "bus.claim.acquired")
      .map(({ envelope }) => envelope.ref),
  ];
  await expect.poll(() => new Set(keys()).size).toBe(claimed);
  expect(keys()).toHaveLength(claimed);
  const rest = frames.slice(1);
  expect(rest.map(({ stream_id }) => stream_id)).toEqual(
    rest.map((_, i) => snapshot.stream_id + i + 1),
  );

  const resumed = listen(`?after=${rest[49].stream_id}`);
  await expect.poll(() => resumed.frames.slice(1, rest.length - 49)).toEqual(rest.slice(50));
  expect(resumed.frames[0]).toHaveProperty("snapshot");
});

test("/ws tells a reader that fell behind, and ends when its key is revoked", async () => {
  await bus.call("config.set", { key: "keepEvents", value: "100" });
  for (let i = 0; i < 50; i++) await bus.call("publish", { type: "filler" });
  const { id, key: secret } = await bus.call("key.create", { read_only: true });
  const { ws, frames } = listen("?after=0", secret);
  await expect.poll(() => frames.length).toBeGreaterThan(2);
  expect(frames[1]).toEqual({ missed: frames[2].stream_id - 1 });
  const closed = once(ws, "close");
  await succeed(machine.bus("key", "revoke", id));
  expect((await closed)[0]).toBe(1001);
});

test("--follow prints each event once, on one line, across a restart that it does not undo", async () => {
  const child = world.spawn(["events", "--follow", "--type", "f"], machine.env);
  world.onClose(() => child.kill());
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  const publish = (payload: string) =>
    succeed(machine.as("a")("publish", "f.x", "--payload", payload, "--target", "x\ny"));
  await publish('"one\\n\\u001b[2J\\u202e"');
  await expect.poll(() => lines.length).toBe(1);
  expect(lines[0]).toMatch(/^\d+ \S+ a \[f\.x\] target="x\\ny" "one\\n\\u001b\[2J\\u202e"$/);
  const told = once(child.stderr, "data");
  await machine.stop();
  expect(String(await told)).toContain("the local server has stopped");
  await publish("2");
  await expect.poll(() => lines.length).toBe(2);
  expect(lines[1]).toMatch(/ 2$/);

  child.stdout.destroy();
  const exited = once(child, "exit");
  await publish("3");
  expect((await exited)[0]).toBe(0);
});

test("another server's claims and peers are events here, and the relay's token is not", async () => {
  const relay = await world.relay();
  const there = await world.machine("there").connect(relay);
  await machine.connect(relay);
  const seen = async () =>
    (await bus.call("events", { type: "bus" })).entries.map(({ envelope }) => envelope);
  const sees = (type: string, payload: object) =>
    expect
      .poll(seen)
      .toContainEqual(expect.objectContaining({ type, payload: expect.objectContaining(payload) }));
  await sees("bus.relay.connected", {});
  const b = there.as("b");
  await succeed(b("join", "--description", "reviews"));
  await sees("bus.peer.joined", { peer: "b@there", description: "reviews" });
  await succeed(b("claim", "pr:9", "--reason", "merge", "--shared"));
  await sees("bus.claim.acquired", { holder: "b@there", shared: true });
  await succeed(b("leave"));
  await sees("bus.claim.ended", { holder: "b@there", cause: "left" });
  await sees("bus.peer.left", { peer: "b@there" });
  expect(JSON.stringify([await seen(), await bus.call("snapshot")])).not.toContain("eyJ");
});
