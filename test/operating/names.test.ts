import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { succeed, type World } from "../support/world.ts";
import { outsideNats } from "./outside-nats.ts";
import { ask, claimShared, mailOf, member, standbyFor, untilState } from "./support.ts";

let world: World;
beforeEach(() => {
  world = worldForTest();
});

test("a copy of a home is refused with the cause and the fix, and the fix works", async () => {
  const relay = await world.relay();
  const original = await member(relay, "box");
  await original.stop();
  const copy = world.machine("clone");
  cpSync(original.home, copy.home, { recursive: true });
  await succeed(claimShared(original, "pr:1"));

  expect(await claimShared(copy, "pr:1")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/a copy of this home has the name box.*NEW_NAME.*--take-over/),
  });
  expect((await copy.bus("doctor")).stdout).toMatch(/fail {2}relay.*\n.*NEW_NAME.*--take-over/);
  await copy.connect(relay);
  expect((await claimShared(copy, "pr:1")).code).toBe(75);
  await succeed(original.as("t")("heartbeat", "pr:1", "--shared"));
});

test("revoking a server fails its waiting mail, and rotating its token does not", async () => {
  const relay = await world.relay();
  const [a, b] = await Promise.all(["a", "b"].map((name) => member(relay, name)));
  const file = join(world.dir, "relay.backup");
  await b.stop();
  await succeed(ask(a, "t@b", "from-the-backup"));
  await succeed(relay.admin("backup", file));
  await b.connect(relay);
  await Promise.all([b.stop(), relay.stop()]);
  // The new store learns of the rotation from the directory alone.
  rmSync(join(relay.data, "nats"), { recursive: true, maxRetries: 20 });
  await succeed(relay.admin("restore", file));
  await relay.start();
  const backlogs = async () =>
    (await relay.admin("servers", "--json")).json.map(({ backlog }) => backlog);
  expect(await backlogs()).toEqual([0, 1]);

  await untilState(a, "connected");
  await succeed(relay.admin("revoke", "b"));
  expect(await backlogs()).toEqual([0, 0]);
  await expect.poll(() => mailOf(a)).toMatch(/UNDELIVERED: Your question x1 to t@b/);
});

test("no restore waits for a forgotten machine, until its name is used again", async () => {
  const relay = await world.relay("--nats", (await outsideNats(world)).url);
  const standby = await standbyFor(relay);
  const urls = `${relay.url},${standby.url}`;
  const [a, old] = await Promise.all(["a", "old"].map((name) => member(relay, name, urls)));
  await succeed(claimShared(old, "pr:1"));
  expect((await relay.admin("forget", "old")).stderr).toContain("old is connected");
  expect((await relay.admin("forget", "odl")).stderr).toContain("no token was issued to odl");
  await old.stop();
  await succeed(ask(a, "t@old", "never-read"));
  const file = join(world.dir, "relay.backup");
  await succeed(relay.admin("backup", file));

  await succeed(standby.admin("forget", "old"));
  await expect.poll(() => mailOf(a)).toContain("UNDELIVERED");
  await succeed(claimShared(a, "pr:1"));
  await untilState(old, "refused");
  await standby.stop();
  const restore = async () => {
    await relay.stop();
    await succeed(relay.admin("restore", file));
    await relay.start();
    return (await relay.admin("servers", "--json")).json;
  };
  expect(await restore()).toMatchObject([{ server: "a" }]);
  await expect.poll(async () => (await claimShared(a, "pr:2")).code).toBe(0);

  const successor = world.machine();
  await succeed(successor.as("t")("thread", "list"));
  await succeed(successor.bus("connect", urls, "--token-file", await relay.tokenFile("old")));
  expect(await mailOf(successor)).not.toContain("never-read");
  await successor.stop();
  expect(await restore()).toMatchObject([{ server: "a" }, { server: "old", awaited: true }]);
});

test.each(["store", "directory"])(
  "what was revoked or forgotten after a backup stays so when the %s is lost",
  async (lost) => {
    const relay = await world.relay();
    const [a, ...others] = await Promise.all(["a", "old", "rev"].map((n) => member(relay, n)));
    await Promise.all(others.map((machine) => machine.stop()));
    for (const to of ["t@old", "t@rev"]) await succeed(ask(a, to, "never-read"));
    const file = join(world.dir, "relay.backup");
    await succeed(relay.admin("backup", file));
    await succeed(relay.admin("forget", "old"));
    await succeed(relay.admin(lost === "store" ? "revoke" : "forget", "rev"));
    await relay.stop();
    for (const name of readdirSync(relay.data)) {
      if ((name === "nats") !== (lost === "store")) continue;
      rmSync(join(relay.data, name), { recursive: true, maxRetries: 20 });
    }

    for (const restores of lost === "store" ? [false, false, true] : [true]) {
      if (restores) await succeed(relay.admin("restore", file));
      await relay.start();
      const rest = lost === "store" ? [{ server: "rev", backlog: 0 }] : [];
      const { json } = await relay.admin("servers", "--json");
      expect(json).toMatchObject([{ server: "a" }, ...rest]);
      await relay.stop();
    }
  },
);

test("a restore of a backup in which a name is forgotten keeps the mail of its next home", async () => {
  const relay = await world.relay();
  const [a, old] = await Promise.all(["a", "b"].map((name) => member(relay, name)));
  await old.stop();
  await succeed(relay.admin("forget", "b"));
  const file = join(world.dir, "relay.backup");
  await succeed(relay.admin("backup", file));
  const b = world.machine();
  await succeed(b.bus("connect", relay.url, "--token-file", await relay.tokenFile("b")));
  await succeed(b.as("t")("join", "--description", "the next"));
  await b.stop();
  await succeed(ask(a, "t@b", "still-wanted"));
  await relay.stop();
  rmSync(join(relay.data, "nats"), { recursive: true, maxRetries: 20 });
  await succeed(relay.admin("restore", file));
  await relay.start();
  await expect
    .poll(async () => (await relay.admin("servers", "--json")).json)
    .toMatchObject([{ server: "a" }, { server: "b", backlog: 1, awaited: true }]);
});

test("a take-over brings the mail of the threads that the home has, and the rest fails", async () => {
  const relay = await world.relay();
  const [a, old] = await Promise.all(["a", "b"].map((name) => member(relay, name)));
  await succeed(old.as("u")("join", "--description", "is not replaced"));
  await old.stop();
  for (const to of ["t@b", "u@b"]) await succeed(ask(a, to, "waiting"));
  const b = world.machine();
  await succeed(b.bus("thread", "add", "t"));
  const token = await relay.tokenFile("b");
  await succeed(b.bus("connect", relay.url, "--token-file", token, "--take-over"));
  expect((await b.as("t")("recv")).stdout).toContain("waiting");
  await expect.poll(() => mailOf(a)).toMatch(/UNDELIVERED: Your question x2 to u@b/);
  expect(await mailOf(a)).not.toContain("x1 to t@b");
});
