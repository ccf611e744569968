import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectRefusal } from "../contract/support.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { BbMachine, install } from "./bb-machine.ts";
import { bbThread } from "./support.ts";

const world = worldForFile();
const machine = new BbMachine(world, "hub", install(world, "cjs"));
const { bb } = machine;
const relayState = () => machine.relayState();
const defaultRepo = async () => (await machine.bus("config", "get", "defaultRepo")).stdout;
const complaint = async () => (await bb.state()).needsConfiguration;

test("relayUrl and token apply without a reload, stay out of the log, and clearing them disconnects", async () => {
  const relay = await world.relay();
  const token = readFileSync(await relay.tokenFile("hub"), "utf8");
  await bb.configure({ relayUrl: relay.url });
  expect(await relayState()).toBe("off");
  await bb.configure({ token });
  await expect.poll(relayState).toBe("connected");
  const a = await bbThread(machine, { joined: true });
  await machine.load();
  expect((await a.run("peers")).stdout).toContain(`${a.id}@hub (you)`);
  expect(await complaint()).toBeNull();

  // The rotation retires the token in bb's settings, so a change of URL must keep the new one.
  await succeed(machine.bus("connect", relay.url, "--token-file", await relay.tokenFile("hub")));
  const relayUrl = relay.url.replace("127.0.0.1", "localhost");
  await bb.configure({ relayUrl });
  await expect
    .poll(async () => (await machine.bus("status", "--json")).json.relay)
    .toMatchObject({ url: relayUrl, state: "connected" });

  await bb.configure({ relayUrl: "", token: "" });
  await expect.poll(relayState).toBe("off");
  expect((await bb.state()).logs.join()).not.toContain(token.trim());
});

test("connect works with a private authority, and bb's empty settings do not undo it", async () => {
  const { ca, cert, key } = makeCertificates(world.dir, "relay");
  const relay = await world.relay("--tls-cert", cert, "--tls-key", key);
  const connect = ["connect", relay.url, "--token-file", await relay.tokenFile("hub")];
  expectRefusal(await machine.bus(...connect), "unreachable", 69);
  await succeed(machine.bus(...connect, "--ca-file", ca));
  await machine.load();
  await expect.poll(relayState).toBe("connected");
  await succeed(machine.bus("disconnect"));
});

test("connect takes an invite, and keeps it out of bb's log", async () => {
  const relay = await world.relay("--own-cert");
  const invite = (await succeed(relay.admin("invite", "hub"))).stdout.trim();
  await succeed(machine.bus("connect", invite));
  await machine.load();
  await expect.poll(relayState).toBe("connected");
  expect((await bb.state()).logs.join()).not.toContain(invite);
  await succeed(machine.bus("disconnect"));
});

test("defaultRepo applies at once, and the later of bb's setting and config set stands", async () => {
  await bb.configure({ defaultRepo: " https://github.com/Acme/API " });
  await expect.poll(defaultRepo).toBe("acme/api\n");
  await succeed(machine.bus("config", "set", "defaultRepo", "acme/web"));
  await machine.load();
  expect(await defaultRepo()).toBe("acme/web\n");
});

test("a bad setting is reported by name, and changes nothing", async () => {
  const before = await defaultRepo();
  await bb.configure({ defaultRepo: "api", home: "relative/folder" });
  await expect
    .poll(complaint)
    .toMatch(/^home: 'relative\/folder' is not an absolute path. defaultRepo: 'api' is not a repo/);
  expect(await defaultRepo()).toBe(before);
  await machine.load();
  expectRefusal(await machine.bus("status"), "could not start: home: 'relative/folder'");
  await bb.configure({ defaultRepo: "", home: "" });
  await succeed(machine.bus("status"));
  expect(await complaint()).toBeNull();
});

test("a new home is served without a reload, and the old one is let go", async () => {
  const home = join(world.dir, "elsewhere");
  await bb.configure({ home });
  await expect.poll(async () => (await machine.bus("status", "--json")).json.home).toBe(home);
  expect((await machine.terminal()("status", "--json")).json.pid).not.toBe(await machine.pid());
});
