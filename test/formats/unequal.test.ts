import { mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { listenPrivately } from "../../packages/base/system/files.ts";
import { homeSocket, socketPath } from "../../packages/base/system/paths.ts";
import { askRelay } from "../../relay/admin/socket.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { Fixture, FORMATS, type StoreDump } from "./fixture.ts";
import { exchangeLine } from "./lines.ts";
import { tapLink } from "./tap.ts";
import { unpackRelay } from "./unpack.ts";

const world = worldForFile();
const [fixture] = Fixture.all();
const fromLater = (text: string) => text.replace(/"format":\d+/, `"format":${FORMATS.journal + 1}`);

test("a database from a later release is refused, and left as it was", async () => {
  const machine = world.machine();
  const file = world.file(`${machine.name}/bus.db`);
  const db = openDatabase(file);
  db.pragma(`user_version = ${FORMATS.database + 1}`);
  const refusal = /has format \d+, and this bus reads up to \d+: upgrade bus/;
  const { code, stderr } = await machine.bus("status");
  expect([code, stderr]).toEqual([1, expect.stringMatching(refusal)]);
  expect((await machine.bus("doctor")).stdout).toMatch(/fail {2}database.*\n +fix: upgrade bus/);
  expect((await world.machine().bus("server", "restore", file)).stderr).toMatch(refusal);
  expect(db.prepare("SELECT * FROM sqlite_schema").all()).toEqual([]);
  db.close();
});

const { identity, slots, snapshot } = fixture.json<StoreDump>("store.json.gz");
test.each([
  ["the store", { identity: JSON.parse(fromLater(JSON.stringify(identity))) }],
  ["the journal", { identity, slots: { ...slots, 2: fromLater(slots[2]) } }],
  ["the snapshot", { identity, snapshot: { ...snapshot, text: fromLater(snapshot.text) } }],
])("a relay stops when %s is from a later release", async (what, store) => {
  const relay = await unpackRelay(world, fixture, store);
  await expect(relay.start()).rejects.toThrow(new RegExp(`${what} has format.*upgrade this relay`));
  expect(relay.child?.exitCode).toBe(1);
});

test("a relay's backup from a later release is refused", async () => {
  const later = gzipSync(fromLater(gunzipSync(fixture.bytes("relay.backup")).toString()));
  const { code, stderr } = await world.run(["relay", "restore", world.file("later", later)]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("upgrade this relay")]);
});

test("unequal ends of the link, and of the relay's socket, say which to upgrade", async () => {
  const relay = await world.relay();
  const machine = world.machine();
  const token = await relay.tokenFile("a");
  for (const [step, side] of [
    [-1, "this local server"],
    [1, "the relay"],
  ] as const) {
    // Nothing else of a hello need be the same.
    const tap = await tapLink(world, relay.url, () => `{"protocol":${FORMATS.link + step}}`);
    const { code, stderr } = await machine.bus("connect", tap.url, "--token-file", token);
    expect([code, stderr]).toEqual([1, expect.stringMatching(`upgrade ${side}\n$`)]);
  }
  await expect(askRelay(relay.data, { op: "from-a-later-release" })).rejects.toThrow(
    "does not know this request: upgrade the relay",
  );
});

test("unequal ends of a home's socket say which to upgrade", async () => {
  const machine = world.machine();
  await succeed(machine.bus("status"));
  const recorded = fixture.json<{ request: string }[]>("socket.json");
  for (const request of [...recorded.map(({ request }) => JSON.parse(request)), { type: "new" }]) {
    const replyTo = (protocol: number) =>
      exchangeLine(machine.home, JSON.stringify({ ...request, protocol }));
    expect((await replyTo(FORMATS.socket - 1)).message).toMatch(/upgrade this /);
    expect((await replyTo(FORMATS.socket + 1)).message).toMatch(/upgrade the program that serves/);
  }
});

test.each([
  [["hold", "lock:x", "--reason", "test", "--", "echo", "ran"], "ran"],
  [["claim", "lock:x", "--reason", "test"], "held"],
])("a daemon of an earlier protocol makes way for %j, though built later", async (argv, shows) => {
  const machine = world.machine();
  const laterBuild = Date.now() + 60_000;
  const earlier = createServer((socket) =>
    createInterface({ input: socket }).on("line", (line) => {
      const { id, builtAt = 0 } = JSON.parse(line);
      if (builtAt <= laterBuild)
        return socket.write(`${JSON.stringify({ id, type: "refused", message: "no" })}\n`);
      earlier.close();
      socket.end(`${JSON.stringify({ id, type: "retry" })}\n`);
    }),
  );
  mkdirSync(machine.home);
  await listenPrivately(earlier, homeSocket(machine.home));
  expect((await succeed(machine.as("a")(...argv))).stdout).toContain(shows);
});

test("a daemon does not make way for an earlier release that was built later", async () => {
  const machine = world.machine();
  await succeed(machine.bus("status"));
  const [{ request }] = fixture.json<{ request: string }[]>("socket.json");
  const line = JSON.stringify({ ...JSON.parse(request), builtAt: Date.now() + 60_000 });
  expect((await exchangeLine(machine.home, line)).message).toMatch(/upgrade this /);
});

test("a command that the server refuses to read says why, and ends", async () => {
  const machine = world.machine();
  const refusal = { type: "refused", message: "the versions do not match" };
  const later = createServer((socket) =>
    createInterface({ input: socket }).on("line", (line) =>
      socket.write(`${JSON.stringify({ id: JSON.parse(line).id, ...refusal })}\n`),
    ),
  );
  mkdirSync(machine.home);
  await listenPrivately(later, homeSocket(machine.home));
  onTestFinished(() => void later.close());
  expect(await machine.bus("status")).toMatchObject({
    code: 1,
    stderr: `bus: ${refusal.message}\n`,
  });
});

test("an operator's command reaches a relay of 0.1.0, which answers once its input has ended", async () => {
  const relay = await world.unstartedRelay();
  await relay.tokenFile("a");
  const earlier = createServer({ allowHalfOpen: true }, (socket) => {
    let request = "";
    socket.on("data", (chunk) => {
      request += chunk;
    });
    socket.on("end", () => socket.end(JSON.stringify({ result: [JSON.parse(request).op] })));
  });
  await listenPrivately(earlier, socketPath(relay.data, "admin.sock"));
  onTestFinished(() => void earlier.close());
  expect((await relay.admin("resume", "--json")).json).toEqual({ skipped: ["resume"] });
});
