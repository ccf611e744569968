import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
import { connectNats } from "../../relay/nats/backend.ts";
import { connectTo } from "../relay-boards/socket.ts";
import { asJson, PROJECT } from "../relay-boards/stage.ts";
import { worldForFile } from "../support/lifetime.ts";
import { ROOT, succeed } from "../support/world.ts";
import { outsideNats } from "./outside-nats.ts";
import { claimShared } from "./support.ts";

const world = worldForFile();
const MB = 1024 * 1024;
const RELAY = { user: "relay", pass: "p" };
const [documented] = /^permissions: \{.*?^\}/ms.exec(
  readFileSync(join(ROOT, "docs/operations.md"), "utf8"),
) as string[];

/** An account that demands sizes, in which the relay may do only what the docs ask for. */
async function strictAccount(limits: string, permissions = documented) {
  const users = `[{ user: relay, password: p, ${permissions} }, { user: admin, password: p }]`;
  const account = `jetstream: { max_bytes_required: true, ${limits} }, users: ${users}`;
  const { url } = await outsideNats(world, `accounts { BUS { ${account} } }`);
  const password = world.file("password", "p");
  return { url, flags: ["--nats", url, "--nats-user", "relay", "--nats-password-file", password] };
}

async function streamsOf(servers: string) {
  const connection = await connect({ servers, user: "admin", pass: "p" });
  onTestFinished(() => connection.close());
  return (await jetstreamManager(connection)).streams;
}

const sizesIn = async (streams) =>
  (await streams.list().next()).map(({ config }) => config.max_bytes / MB).sort((a, b) => a - b);

test("the documented permissions are enough to serve, back up and restore", async () => {
  const { url, flags } = await strictAccount("max_file: 100MB");
  const relay = await world.relay(...flags);
  const machine = await world.machine().connect(relay);
  await succeed(machine.as("t")("join", "--description", "d"));
  await succeed(claimShared(machine, "pr:1"));
  expect(await sizesIn(await streamsOf(url))).toEqual([4, 20, 20]);

  const backup = join(world.dir, "relay.backup");
  await succeed(relay.admin("backup", backup));
  await relay.stop();
  await succeed(relay.admin("restore", backup));
  await relay.start();
  await expect.poll(async () => (await claimShared(machine, "pr:2")).code).toBe(0);
  expect(relay.log).not.toContain("Permissions Violation");
});

test("they are enough for a board's history, which a backup keeps whole", async () => {
  const { url, flags } = await strictAccount("max_file: 400MB");
  const relay = await world.relay(...flags);
  const streams = await streamsOf(url);
  const partsStored = async () =>
    (await streams.list().next())
      .filter(({ config }) => config.name.endsWith("-boards"))
      .map(({ state }) => state.messages);
  const ann = await connectTo(relay, "ann");
  await ann.share();
  expect(await partsStored()).toEqual([]);

  // As large as a call can be, and too random to fit one message of NATS even in gzip.
  const planned = () => ({ title: randomBytes(144).toString("base64") });
  const { key } = await ann.run("t", "add", { title: "closed" });
  await ann.run("t", "move", { key, state: "cancelled" });
  await ann.run("t", "add-many", { tasks: Array.from({ length: 5_000 }, planned) });
  await expect.poll(partsStored).toEqual([2]);
  await ann.run("t", "next");
  const before = asJson([...(await ann.pull()).values()]);

  const backup = join(world.dir, "boards.backup");
  expect((await succeed(relay.admin("backup", backup))).stdout).toContain("1 shared project(s)");
  await relay.stop();
  await succeed(relay.admin("restore", backup));
  await relay.start();
  const bob = await connectTo(relay, "bob");
  const after = asJson([...(await bob.pull()).values()]);
  expect(after.toSpliced(1, 1)).toEqual(before.toSpliced(1, 1));
  expect([before[1].state, after[1].state]).toEqual(["in_progress", "ready"]);

  await succeed(relay.admin("resume"));
  await bob.run("t", "move", { key, state: "ready" });
  expect(bob.misses).toBe(1);
  const { head } = await bob.ask({ op: "freeze", project: PROJECT });
  await bob.ask({ op: "drop", ...head });
  await expect.poll(async () => (await partsStored()).sort()).toEqual([0, 2]);
  expect(relay.log).not.toContain("Permissions Violation");
});

test("segments of any length outlast a rewrite of their store", async () => {
  const { url } = await strictAccount("max_file: 100MB");
  const backend = await connectNats({ servers: url, ...RELAY }, 1);
  onTestFinished(() => backend.close());
  const old = await backend.openStore([]);
  const written = [1, MB / 2, MB / 2 + 1].map((length) => randomBytes(length));
  for (const [i, bytes] of written.entries()) await old.segments.write(`s${i}`, bytes);
  await old.rewrite({ batch: 1, bytes: Buffer.from("x") }, 0);

  const { segments } = await backend.openStore([]);
  for (const [i, bytes] of written.entries()) {
    expect(bytes.equals(await segments.read(`s${i}`))).toBe(true);
  }
  await segments.remove("s2");
  expect([(await segments.list()).sort(), await segments.read("s2")]).toEqual([["s0", "s1"], null]);
});

test("they are enough to drop old snapshots, within the account's size for a stream", async () => {
  const { url } = await strictAccount("disk_max_stream_bytes: 8MB");
  const backend = await connectNats({ servers: url, ...RELAY }, 1);
  onTestFinished(() => backend.close());
  const store = await backend.openStore([]);
  for (const batch of [1, 2, 3, 4, 5, 6]) {
    await store.saveSnapshot(batch, ReadableStream.from([Buffer.alloc(2 * MB)]));
  }
  expect((await store.newestSnapshot())?.batch).toBe(6);
  expect(await sizesIn(await streamsOf(url))).toEqual([4, 8, 8]);
});

test("an account that is nearly full gets smaller streams, and a full one is refused", async () => {
  for (const [taken, expected] of [
    [80, [4, 5, 10, 80]],
    [95.5, /has no room for one more/],
  ]) {
    const { url } = await strictAccount("max_file: 100MB");
    const streams = await streamsOf(url);
    await streams.add({ name: "other", max_bytes: taken * MB });
    const backend = await connectNats({ servers: url, ...RELAY }, 1);
    const sizes = backend.openStore([]).then(() => sizesIn(streams));
    if (expected instanceof RegExp) await expect(sizes).rejects.toThrow(expected);
    else expect(await sizes).toEqual(expected);
    await backend.close();
  }
});

test.each([
  ["Publish", '"$JS.API.STREAM.CREATE.*",'],
  ["Subscription", /"bus\.relay\.\*",(?!.*"bus\.relay)/s],
])("a missing permission for a %s is named", async (kind, missing) => {
  const { flags } = await strictAccount("", documented.replace(missing, ""));
  const relay = await world.unstartedRelay(...flags);
  relay.start().catch(() => {});
  await expect.poll(() => relay.log).toContain(`Permissions Violation for ${kind} to`);
});
