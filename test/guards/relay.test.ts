import { createHmac, createPublicKey, generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { afterEach, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { DAY } from "../../packages/base/core/duration.ts";
import { LIMITS } from "../../packages/base/core/limits.ts";
import { CONTENT_CHARS } from "../../packages/base/protocol/crossed-mail.ts";
import type { Item } from "../../packages/base/protocol/link.ts";
import { DataDir } from "../../relay/auth/data-dir.ts";
import { signToken } from "../../relay/auth/tokens.ts";
import { get } from "../operating/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type RelayProcess, succeed } from "../support/world.ts";
import { claim, hello, isAnswer, join, PING, packed, times } from "./frames.ts";

// A real relay on loopback, and clients that break the rules.

const world = worldForFile();
const sockets: WebSocket[] = [];
let relay: RelayProcess;
let names = 0;

beforeAll(async () => {
  relay = await world.relay();
  // A slow start may take more than one try.
  relay.log = "";
});

// Whatever a test did, the relay still serves others, and has not started over.
afterEach(async () => {
  for (const socket of sockets.splice(0)) socket.terminate();
  const witness = await enter();
  expect(await witness.ask(join("t"), claim("t", `lock:${witness.server}`))).toMatchObject([
    { type: "reply" },
    { value: { result: "held" } },
  ]);
  expect(relay.log).not.toContain("not serving");
});

function tokenFor(server: string, more = {}, key = new DataDir(relay.data).signingKeys()[0]) {
  return signToken(key, { server, issuedAt: Date.now(), expiresAt: Date.now() + DAY, ...more });
}

async function open(...first: unknown[]) {
  const socket = new WebSocket(relay.url);
  const items: Item[] = [];
  sockets.push(socket);
  socket.on("message", (data) => items.push(...JSON.parse(String(data)).items));
  socket.on("error", () => socket.terminate());
  const closed = new Promise<number>((resolve) => socket.on("close", resolve));
  await once(socket, "open");
  const send = (frame: unknown) =>
    socket.send(
      typeof frame === "string" || Buffer.isBuffer(frame) ? frame : JSON.stringify(frame),
    );
  first.forEach(send);
  const lastWords = async () => {
    await closed;
    return items;
  };
  return { socket, items, send, closed, lastWords };
}

/** A server that has been welcomed, with nothing received since. */
async function enter(server = `s${++names}`) {
  const client = await open(hello(await tokenFor(server)));
  const { items } = client;
  await expect.poll(() => items.some(({ type }) => type === "synced")).toBe(true);
  const backlog = items.splice(0);
  let frames = 1;
  const request = (requests: unknown[]) => client.send({ n: ++frames, requests });
  const ask = async (...requests: unknown[]) => {
    const answers = () => items.filter(isAnswer);
    const known = answers().length;
    request(requests);
    await expect.poll(() => answers().length, { interval: 5 }).toBe(known + requests.length);
    return answers().slice(known);
  };
  return { ...client, server, backlog, request, ask };
}

async function residentMiB() {
  const page = await (await get(relay, "/metrics")).text();
  return Number(/^\w*resident_bytes (\d+)/m.exec(page)?.[1]) / 2 ** 20;
}

const farewell = (cause: string, words: string) => ({
  type: "farewell",
  cause,
  message: expect.stringContaining(words),
});
const base64 = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
const partsOf = async (server: string) => (await tokenFor(server)).split(".");

test.each<[string, () => Promise<string>]>([
  ["empty", async () => ""],
  ["not a JWT", async () => "let me in"],
  ["from another relay", () => tokenFor("x", {}, generateKeyPairSync("ed25519").privateKey)],
  ["unsigned, with alg none", async () => `${base64({ alg: "none" })}.${(await partsOf("x"))[1]}.`],
  [
    "signed with the public key as an HMAC secret",
    async () => {
      const text = `${base64({ alg: "HS256" })}.${(await partsOf("x"))[1]}`;
      const secret = createPublicKey(new DataDir(relay.data).signingKeys()[0]).export({
        type: "spki",
        format: "pem",
      });
      return `${text}.${createHmac("sha256", secret).update(text).digest("base64url")}`;
    },
  ],
  [
    "altered to name another server",
    async () => (await partsOf("x")).with(1, (await partsOf("y"))[1]).join("."),
  ],
  ["for a name that is not a server's", () => tokenFor("../x")],
])("a token that is %s is refused, and learns nothing", async (_what, make) => {
  const { lastWords } = await open(hello(await make()));
  expect(await lastWords()).toEqual([farewell("token", "not one that this relay issued")]);
});

test("an expired token is refused, and one that expires ends its connection", async () => {
  const stale = await open(hello(await tokenFor("x", { expiresAt: Date.now() - 2_000 })));
  expect(await stale.lastWords()).toEqual([farewell("token", "expired")]);
  const brief = await open(hello(await tokenFor("brief", { expiresAt: Date.now() + 2_000 })));
  expect((await brief.lastWords()).at(-1)).toEqual(farewell("token", "expired"));
});

test("a revoked token is cut off, and refused from then on", async () => {
  const token = await tokenFor("fired");
  const live = await enter("fired");
  await succeed(relay.admin("revoke", "fired"));
  expect((await live.lastWords()).at(-1)).toEqual(farewell("revoked", "fired"));
  expect(await (await open(hello(token))).lastWords()).toEqual([
    { ...farewell("revoked", "fired"), holdsNothing: true },
  ]);
});

test.each<[string, unknown, string]>([
  ["without a token", hello(undefined), "token"],
  ["that is not JSON", "{", "not JSON"],
  ["that is binary", Buffer.from([0xff, 0, 0xfe]), "not JSON"],
  ["that is a request", { n: 1, requests: [PING] }, "protocol"],
  ["that is far too long", hello("x".repeat(500_000)), "past the limit"],
])("a hello %s is refused", async (_what, frame, words) => {
  expect(await (await open(frame)).lastWords()).toEqual([farewell("protocol", words)]);
});

test("a request that does not wait for the welcome is not served", async () => {
  const { lastWords } = await open(hello("a.b.c"), { n: 2, requests: [PING] });
  expect((await lastWords()).map(({ type }) => type)).toEqual(["farewell"]);
});

test.each<[string, unknown, string]>([
  ["is not JSON", '{"n":2,"requests":[', "not JSON"],
  ["is empty", { n: 2, requests: [] }, "requests"],
  ["has too many requests", { n: 2, requests: times(513, () => PING) }, "512"],
  ["skips a number", { n: 3, requests: [PING] }, "in place of frame 2"],
  ["repeats a number", { n: 1, requests: [PING] }, "in place of frame 2"],
])("a frame that %s ends the connection, and says why", async (_what, frame, words) => {
  const { send, lastWords } = await enter();
  send(frame);
  const answers = (await lastWords()).filter(({ type }) => type !== "change");
  expect(answers).toEqual([farewell("protocol", words)]);
});

test.each<[string, unknown, string, string]>([
  ["is unknown", { op: "constructor" }, "unsupported", "upgrade the relay"],
  ["names no operation", {}, "invalid", "op"],
  ["asks for five hours", claim("t", "lock:a", { ttlMs: 18e6 }), "invalid", "ttlMs"],
  ["claims a path", claim("t", "path:/etc"), "invalid", "key"],
  ["names another server's thread", join("t@other"), "invalid", "thread"],
  [
    "has too long a message",
    { op: "send", thread: "t", to: ["t@a"], uid: "1", content: "x".repeat(CONTENT_CHARS + 1) },
    "invalid",
    "content",
  ],
  [
    "shows a bad token",
    { op: "rotate", token: "a.b.c", retireOlder: true },
    "unauthorized",
    "issued",
  ],
])("a request that %s is refused alone, in its turn", async (_what, request, code, words) => {
  const { ask } = await enter();
  expect(await ask(join("t"), request, PING)).toMatchObject([
    { value: { description: "works" } },
    { error: { code, message: expect.stringContaining(words) } },
    { type: "reply", value: null },
  ]);
});

test("a request that nests without end is refused alone", async () => {
  const { send, items } = await enter();
  send(`{"n":2,"requests":[${"[".repeat(2e5)}${"]".repeat(2e5)},{"op":"ping"}]}`);
  await expect
    .poll(() => items.filter(isAnswer))
    .toMatchObject([{ error: { message: expect.stringContaining("not valid") } }, { value: null }]);
});

test("a frame past 4 MiB is refused from its header", async () => {
  const { send, closed } = await enter();
  send(" ".repeat(4 * LIMITS.frameBytes + 1));
  expect(await closed).toBe(1009);
});

test("No impostor: a server acts only as its own threads, and reads only its own mail", async () => {
  const [ann, bob, eve] = await Promise.all([enter("ann"), enter("bob"), enter("eve")]);
  await Promise.all([ann, bob, eve].map(({ ask }) => ask(join("t"))));
  await ann.ask(claim("t", "lock:anns"));
  await ann.ask({ op: "send", thread: "t", ...packed("1", { body: "SECRET" }), to: ["t@bob"] });

  const asAnn = { server: "ann", owner: "t@ann", from: "t@ann", thread: "t", key: "lock:anns" };
  const [release, heartbeat] = await eve.ask(
    { ...asAnn, op: "release", forceReason: null },
    { ...asAnn, op: "heartbeat" },
    { ...asAnn, op: "withdraw" },
    { ...asAnn, op: "send", ...packed("1", { body: "forged", from: "t@ann" }), to: ["t@bob"] },
    { ...asAnn, op: "leave", cause: "left" },
    { op: "confirm", server: "bob", ids: times(1_000, (id) => id) },
  );
  const notHers = { value: { result: "not_held", holder: "t@ann" } };
  expect([release, heartbeat]).toMatchObject([notHers, notHers]);
  const [lease] = await ann.ask({ op: "lease", key: "lock:anns" });
  expect(lease).toMatchObject({ value: { holding: { owner: "t@ann" } } });

  const [bobAgain, eveAgain] = await Promise.all([enter("bob"), enter("eve")]);
  expect(bobAgain.backlog.filter(({ type }) => type === "mail")).toMatchObject([
    { mail: { message: { from: "t@ann", content: expect.stringContaining("SECRET") } } },
    { mail: { message: { from: "t@eve", content: expect.stringContaining("forged") } } },
  ]);
  expect(JSON.stringify([eve.items, eveAgain.backlog, relay.log])).not.toContain("SECRET");
});

test("connections that never say hello are dropped, and cannot fill the memory", async () => {
  const before = await residentMiB();
  const muteDropped = once(connect(relay.port, "127.0.0.1").resume(), "close");
  const silent = await open();
  const hoarders = await Promise.all(times(200, () => open()));
  // A frame that is never finished would be gathered, at 200 MiB in all.
  const part = Buffer.alloc(LIMITS.frameBytes - 1);
  for (const { socket } of hoarders) {
    socket.send(part, { fin: false });
    // The relay gives each a second to read its farewell, and sending them all may take longer.
    await new Promise(setImmediate);
  }
  const ended = Promise.all(hoarders.map(({ lastWords }) => lastWords()));
  for (const words of await ended) expect(words).toEqual([farewell("protocol", "")]);
  expect((await residentMiB()) - before).toBeLessThan(80);
  await muteDropped;
  expect(await silent.lastWords()).toEqual([farewell("protocol", "no hello")]);
});

test("a server that floods and never reads is no longer read, while others are served", async () => {
  const [flooder, other] = await Promise.all([enter(), enter()]);
  await other.ask(join("t"), claim("t", "lock:large", { reason: "r".repeat(1_000) }));
  const before = await residentMiB();
  flooder.socket.pause();
  // Its answers would come to 1.3 GB.
  const leases = times(512, () => ({ op: "lease", key: "lock:large" }));
  for (let frame = 0; frame < 2_000; frame++) flooder.request(leases);
  for (let round = 0; round < 20; round++) {
    const [answer] = await other.ask(claim("t", `lock:round${round}`));
    expect(answer).toMatchObject({ value: { result: "held" } });
  }
  await expect.poll(() => relay.log).toMatch(new RegExp(`"${flooder.server}".*fell silent`));
  expect((await residentMiB()) - before).toBeLessThan(80);
});
