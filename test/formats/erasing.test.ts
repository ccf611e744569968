import { readFileSync } from "node:fs";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { beforeEach, expect, test } from "vitest";
import { mailOf, untilState } from "../operating/support.ts";
import { filesWith } from "../support/bytes.ts";
import { worldForTest } from "../support/lifetime.ts";
import { type RelayProcess, ROOT, succeed, type World } from "../support/world.ts";
import { Fixture, type StoreDump } from "./fixture.ts";
import { turnClockBack, unpackDatabase, unpackRelay } from "./unpack.ts";

// 0.1.0 kept mail in the clear. `crossed-in` had been delivered, and `waiting-at-relay` had not.

const [fixture] = Fixture.all();
const store = fixture.json<StoreDump>("store.json.gz");
const tokens = fixture.json<Record<string, string>>("tokens.json.gz");

let world: World;
beforeEach(() => {
  world = worldForTest();
  turnClockBack(world, fixture);
});

/** NATS's files, which are in this world with those of the homes. */
const atRelay = (text: string) => filesWith(world.dir, text).filter((name) => /^nats-/.test(name));

async function expectErasedOnceDelivered(relay: RelayProcess) {
  await expect.poll(() => atRelay("crossed-in")).toEqual([]);
  expect(atRelay("waiting-at-relay")).not.toEqual([]);
  unpackDatabase(world, fixture, "home.db.gz", "a/bus.db", relay.url);
  await untilState(world.machine("a"), "connected");
  const b = world.machine("b");
  await succeed(b.bus("thread", "add", "t"));
  const token = world.file("token", tokens.b);
  await succeed(b.bus("connect", relay.url, "--token-file", token, "--take-over"));
  expect((await b.as("t")("recv")).stdout).toContain("waiting-at-relay");
  await expect.poll(() => atRelay("waiting-at-relay")).toEqual([]);
  expect(await mailOf(b)).not.toContain("KEY CHANGED");
  expect(relay.log).not.toMatch(/not serving|cannot delete/);
}

test("upgrading erases delivered text at once, and waiting text once it is delivered", async () => {
  const relay = await unpackRelay(world, fixture, store);
  expect(atRelay("crossed-in")).not.toEqual([]);
  await relay.start();
  await expectErasedOnceDelivered(relay);

  await relay.stop();
  await relay.start();
  const lease = () => world.machine("a").bus("lease", "lock:deploy", "--shared", "--json");
  await expect.poll(async () => (await lease()).stdout).toContain(store.identity.id);
  expect((await lease()).stdout).toContain("shared-claim");
});

/** A relay whose NATS user has the documented permissions, but for `lacking`. */
async function restrictedRelay(lacking = "") {
  const docs = readFileSync(join(ROOT, "docs/operations.md"), "utf8");
  const [documented] = /^permissions: \{.*?^\}/ms.exec(docs) as string[];
  const permissions = documented.replace(lacking, "");
  const users = `[{ user: relay, password: p, ${permissions} }, { user: admin, password: p }]`;
  const settings = `accounts { BUS { jetstream: enabled, users: ${users} } }\nno_auth_user: admin`;
  const relay = await unpackRelay(world, fixture, store, settings);
  relay.flags.push("--nats-user", "relay", "--nats-password-file", world.file("password", "p"));
  return relay;
}

test("so does a restore of its backup over its store, with the documented permissions", async () => {
  const relay = await restrictedRelay();
  const [, servers] = relay.flags;
  await succeed(relay.admin("restore", fixture.path("relay.backup")));
  await relay.start();
  await expectErasedOnceDelivered(relay);

  const connection = await connect({ servers });
  world.onClose(() => connection.close());
  const names = await (await jetstreamManager(connection)).streams.names().next();
  expect(names).toHaveLength(3);
});

test("a relay that may not delete streams serves and says so, and erases once it may", async () => {
  const relay = await restrictedRelay('"$JS.API.STREAM.DELETE.*",');
  await relay.start();
  await expect.poll(() => relay.log).toMatch(/Permissions Violation.*DELETE.*cannot delete/);
  expect(atRelay("crossed-in")).not.toEqual([]);

  await relay.stop();
  relay.flags = relay.flags.map((flag) => (flag === "relay" ? "admin" : flag));
  await relay.start();
  await expect.poll(() => atRelay("crossed-in")).toEqual([]);
});
