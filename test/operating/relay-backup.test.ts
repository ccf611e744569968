import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { Kvm } from "@nats-io/kv";
import { connect } from "@nats-io/transport-node";
import { beforeEach, expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { type Machine, succeed, type World } from "../support/world.ts";
import { outsideNats } from "./outside-nats.ts";
import { ask, claimShared, mailOf, member, standbyFor, untilState } from "./support.ts";

let world: World;
beforeEach(() => {
  world = worldForTest();
});

const storeOf = async (machine: Machine) =>
  (await succeed(machine.bus("lease", "pr:1", "--shared"))).json.relay;

test("a lost directory comes back as a new store: tokens and mail kept, claims not", async () => {
  const relay = await world.relay();
  const [a, b, c] = await Promise.all(["a", "b", "c"].map((name) => member(relay, name)));
  const oldStore = await storeOf(a);
  await succeed(relay.admin("revoke", "c"));
  await b.stop();
  await succeed(ask(a, "t@b", "kept-by-the-backup"));

  const file = join(world.dir, "relay.backup");
  const backup = await succeed(relay.admin("backup", file));
  expect(backup.stderr).toBe("");
  expect(backup.stdout).toMatch(/1 undelivered message.*\n.*private: it holds the signing key/);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const { token } = (await succeed(claimShared(a, "pr:1"))).json.claim;
  expect((await relay.admin("restore", file)).stderr).toMatch(/already running.*Stop it first/);

  // With the sender gone too, the message can only come from the backup.
  await Promise.all([a.stop(), relay.stop("SIGKILL")]);
  rmSync(relay.data, { recursive: true, maxRetries: 20 });
  await succeed(relay.admin("restore", file));
  await relay.start();
  await expect.poll(() => mailOf(b)).toContain("kept-by-the-backup");
  const refused = await claimShared(b, "pr:1");
  expect([refused.code, refused.stderr]).toEqual([69, expect.stringContaining("threads on a, c")]);

  await expect.poll(() => mailOf(a)).toContain("LOST: your claim is gone");
  await untilState(c, "refused");
  await expect
    .poll(async () => (await relay.admin("servers")).stdout.match(/^\w+(?=.*wait for it)/gm))
    .toEqual(["c"]);
  expect((await relay.admin("resume")).stdout).toBe("granting claims without waiting for c\n");
  expect((await succeed(claimShared(b, "pr:1"))).json.claim.token).toBeGreaterThan(token);
  expect((await mailOf(b)).match(/kept-by-the-backup/g)).toHaveLength(1);

  // The restore took effect once: another start keeps the new store and its claim.
  const newStore = await storeOf(a);
  expect(newStore).not.toBe(oldStore);
  await relay.stop();
  const stopped = await succeed(relay.admin("backup", file, "--json"));
  expect(stopped.json).toMatchObject({ file, undelivered: 0 });
  await relay.start();
  await expect.poll(async () => (await claimShared(a, "pr:1")).code).toBe(75);
  expect(await storeOf(a)).toBe(newStore);

  const bytes = readFileSync(file);
  const other = join(world.dir, "other");
  const restoreOther = (path: string) => world.run(["relay", "restore", path, "--data", other]);
  const cut = await restoreOther(world.file("cut", bytes.subarray(0, -5)));
  expect([cut.code, cut.stderr]).toEqual([1, expect.stringContaining("is not a whole file")]);
  await succeed(world.run(["relay", "token", "z", "--data", other]));
  expect((await restoreOther(file)).stderr).toContain("another relay's");
  const precious = world.file("precious", "text");
  expect((await relay.admin("backup", precious)).stderr).toContain("is no earlier backup");
  expect(readFileSync(precious, "utf8")).toBe("text");
});

test("restore gets past a damaged journal without a backup, even on a standby's directory", async () => {
  const nats = await outsideNats(world);
  const relay = await world.relay("--nats", nats.url);
  const standby = await standbyFor(relay);
  const urls = `${relay.url},${standby.url}`;
  const [a, b] = await Promise.all(["a", "b"].map((name) => member(relay, name, urls)));
  await succeed(claimShared(a, "pr:1"));
  await succeed(relay.admin("revoke", "b"));
  const store = await storeOf(a);
  await a.stop();
  await standby.stop();
  await relay.stop();
  expect((await standby.admin("backup", "unwritten")).stderr).toContain("Start it first");

  const connection = await connect({ servers: nats.url });
  const { jsm } = await new Kvm(connection).open(`bus-${store}`);
  await jsm.streams.purge(`KV_bus-${store}`, { filter: `$KV.bus-${store}.1` });
  await connection.close();
  await expect(standby.start()).rejects.toThrow(/batch 1 is missing.*bus relay restore/);

  await succeed(standby.admin("restore"));
  await standby.start();
  expect((await standby.admin("servers", "--json")).json).toMatchObject([
    { server: "a", awaited: true, revoked: null, claims: 0 },
    { server: "b", awaited: true, revoked: expect.any(String) },
  ]);
  await untilState(a, "connected");
  await untilState(b, "refused");
});

test("a relay that still serves the old store is stopped by a restore elsewhere", async () => {
  const relay = await world.relay("--nats", (await outsideNats(world)).url);
  const standby = await standbyFor(relay);
  const a = await member(relay, "a");
  await succeed(claimShared(a, "pr:1"));
  const oldStore = await storeOf(a);
  const file = join(world.dir, "relay.backup");
  await succeed(standby.admin("backup", file));
  await standby.stop();
  await succeed(standby.admin("restore", file));
  await standby.start();

  const lease = await a.bus("lease", "pr:1", "--shared");
  expect(lease.stdout).not.toContain(oldStore);
  await standby.stop();
  await expect.poll(() => mailOf(a)).toContain("LOST: your claim is gone");
  await expect.poll(() => storeOf(a)).not.toBe(oldStore);
});
