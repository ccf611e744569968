import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { DAY } from "../../packages/base/core/duration.ts";
import { encodeInvite, parseInvite } from "../../packages/base/protocol/invite.ts";
import { readToken } from "../../packages/base/protocol/token.ts";
import { DataDir, DirectoryKeyring } from "../../relay/index.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { finished, type Machine, type RelayProcess, succeed } from "../support/world.ts";
import { outsideNats } from "./outside-nats.ts";
import { standbyFor, untilState } from "./support.ts";

const world = worldForFile();
const stranger = world.machine();

const inviteTo = async (relay: RelayProcess, name: string, ...flags: string[]) =>
  (await succeed(relay.admin("invite", name, ...flags))).stdout.trim();
const statusOf = async (machine: Machine) => (await machine.bus("status", "--json")).json;
const claim = (machine: Machine) =>
  machine.as("t")("claim", `pr:acme/${machine.name}#1`, "--reason", "r");

async function enrolled(relay: RelayProcess, name: string) {
  const machine = world.machine(name);
  await succeed(machine.bus("connect", await inviteTo(relay, name)));
  return machine;
}

async function refusalOf(...args: string[]) {
  const { code, stderr } = await stranger.bus("connect", ...args);
  return `${code} ${stderr}`;
}

describe("one relay", () => {
  let relay: RelayProcess;
  beforeAll(async () => {
    relay = await world.relay("--own-cert");
  });

  test("an invite comes on stdin, is shown nowhere, and stays used when the store is lost", async () => {
    const invite = await inviteTo(relay, "a");
    const secret = parseInvite(invite, "it").token;
    const misplaced = await Promise.all([
      refusalOf(invite.slice(0, -9)),
      refusalOf(invite.slice(9)),
      refusalOf("--invite-file", invite),
      refusalOf(relay.url, invite),
      refusalOf(relay.url, "--token-file", world.file("invite.tok", invite)),
      refusalOf(invite, "--ca-file", invite),
    ]);
    expect(misplaced).toEqual(
      [
        "cut short",
        "not an invite",
        "not the invite itself",
        "unexpected",
        "holds an invite",
        "cannot read",
      ].map((cause) => expect.stringContaining(cause)),
    );
    expect(misplaced.join()).not.toContain(invite.slice(20, 40));

    const a = world.machine("a");
    const child = world.spawn(["connect", "--invite-file", "-"], a.env);
    child.stdin.end(`\uFEFF"${invite.replace(/.{76}/g, "$&\r\n  ")}"\r\n`);
    expect((await succeed(finished(child))).stdout).toContain(`connected to ${relay.url} as a\n`);
    await succeed(a.bus("connect", invite));
    await succeed(claim(a));
    expect(await refusalOf(invite, "--take-over")).toMatch(/^1 .*the invite has been used/);

    await relay.stop();
    rmSync(join(relay.data, "nats"), { recursive: true });
    await relay.start();
    expect(await refusalOf(invite, "--take-over")).toMatch(/^1 .*the invite has been used/);
    await untilState(a, "connected");
    await a.stop();
    const written = ["server.log", "bus.db"].map((file) => readFileSync(join(a.home, file)));
    for (const text of [invite, secret]) expect(relay.log + written.join()).not.toContain(text);
  });

  test("an invite is found among what was copied with it", async () => {
    const { stdout, stderr } = await succeed(relay.admin("invite", "pasted"));
    const invite = parseInvite(stdout, "it");
    for (const text of [
      stderr + stdout,
      `export BUS_INVITE='${stdout}'`,
      `$ bus connect ${stdout}`,
    ]) {
      expect(parseInvite(text, "it")).toEqual(invite);
    }
    await succeed(world.machine().bus("connect", stdout + stderr));
  });

  test("a token file has the pin, if it was made while the relay ran", async () => {
    const machine = await world.machine("filed").connect(relay);
    await machine.connect(relay);
    await succeed(claim(machine));
    const file = await relay.tokenFile("misled");
    const other = await world.relay("--own-cert");
    expect(await refusalOf(other.url, "--token-file", file)).toMatch(/^69 .*is not from the relay/);
    expect(await refusalOf(relay.url.replace("wss:", "ws:"), "--token-file", file)).toContain(
      "write wss://",
    );
    await other.stop();
    const early = await other.tokenFile("early");
    await other.start();
    expect(await refusalOf(other.url, "--token-file", early)).toContain("made while it ran");
  });

  test("a token is renewed, one with --expires is not and shows in status, and its file is private", async () => {
    const [renewed, final] = [world.machine("renewed"), world.machine("final")];
    const file = join(world.dir, "final.tok");
    const flags = ["--data", relay.data, "--expires", "1h"];
    const command = [world.node, world.executable, "relay", "token", "final", ...flags];
    execFileSync("sh", ["-c", 'umask 022; "$@" > "$0"', file, ...command], { env: world.env });
    expect(statSync(file).mode & 0o777).toBe(0o600);

    // A usual token, as it is once 10 of its 90 days have passed.
    const usual = readToken(readFileSync(await relay.tokenFile("renewed"), "utf8"));
    const keys = new DirectoryKeyring(new DataDir(relay.data));
    const aged = usual && (await keys.sign({ ...usual, expiresAt: usual.expiresAt - 10 * DAY }));
    await succeed(renewed.bus("connect", relay.url, "--token-file", world.file("aged.tok", aged)));
    await succeed(final.bus("connect", relay.url, "--token-file", file));
    expect((await final.bus("status")).stdout).toMatch(/^token +LAPSES at .*is not renewed/m);
    await expect
      .poll(async () => Date.parse((await statusOf(renewed)).token.expires))
      .toBeGreaterThan(Date.now() + 89 * DAY);
  });

  test("rotate-key keeps every home, online or not, and voids what was never used", async () => {
    const [online, offline] = [await enrolled(relay, "online"), await enrolled(relay, "offline")];
    const [unused, before] = [await inviteTo(relay, "late"), await statusOf(online)];
    await succeed(relay.admin("backup", "before.backup"));
    await offline.stop();
    const since = async () =>
      (await relay.admin("servers")).stdout.match(/^online +connected since \S+/m)?.[0];
    const connectedSince = await since();

    await succeed(relay.admin("rotate-key"));
    expect((await succeed(relay.admin("rotate-key", "--json"))).json).toMatchObject({
      connected: expect.arrayContaining(["online"]),
      offline: expect.arrayContaining(["offline"]),
    });
    await expect.poll(async () => (await statusOf(online)).token).not.toEqual(before.token);
    expect(await since()).toBe(connectedSince ?? "connected");
    expect(await refusalOf(unused)).toMatch(/^1 .*invite was signed with a key that has since/);
    await succeed(claim(offline));

    // Whoever has only the old key can no longer pass for the relay.
    const old = await world.unstartedRelay("--own-cert");
    await succeed(old.admin("restore", "before.backup"));
    await old.start();
    const late = encodeInvite({ ...parseInvite(unused, "it"), urls: [old.url] });
    expect(await refusalOf(late)).toMatch(/^1 .*cannot tell whether another home.*--take-over/);
    for (const machine of [online, offline]) {
      expect((await machine.bus("connect", old.url)).stderr).toContain("is not from the relay");
    }

    // A restore from before the rotation keeps the newer key.
    await relay.stop();
    await succeed(relay.admin("restore", "before.backup"));
    await relay.start();
    await Promise.all([untilState(online, "connected"), untilState(offline, "connected")]);
  });
});

test("a standby that came later, and missed a rotation, needs no new invite", async () => {
  const active = await world.relay("--own-cert", "--nats", (await outsideNats(world)).url);
  const machine = await enrolled(active, "m");
  const standby = await standbyFor(active);
  const invite = parseInvite(await inviteTo(active, "n"), "it");
  expect(invite.urls).toEqual([active.url, standby.url]);

  await standby.stop();
  const before = await statusOf(machine);
  await succeed(active.admin("rotate-key"));
  await expect.poll(async () => (await statusOf(machine)).token).not.toEqual(before.token);
  await succeed(claim(machine));
  await active.stop();
  await standby.start();
  await expect
    .poll(async () => (await statusOf(machine)).relay)
    .toMatchObject({ state: "connected", url: standby.url });
  await succeed(claim(machine));
  const keysOf = ({ data }: RelayProcess) => readFileSync(join(data, "signing-key.pem"), "utf8");
  expect(keysOf(standby)).toBe(keysOf(active));
});

test("an invite to a relay that was given a certificate has no pin", async () => {
  const { ca, cert, key } = makeCertificates(world.dir, "given");
  const relay = await world.relay("--tls-cert", cert, "--tls-key", key);
  const invite = await inviteTo(relay, "given");
  expect(await refusalOf(invite)).toMatch(/^69 .*unable to verify.*--ca-file/);
  const machine = world.machine();
  await succeed(machine.bus("connect", invite, "--ca-file", ca));
  // Without a pin, nothing would show that another URL leads to the same relay.
  const elsewhere = await machine.bus("connect", relay.url.replace("127.0.0.1", "localhost"));
  expect(elsewhere.stderr).toContain("--token-file is missing");
});
