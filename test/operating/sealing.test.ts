import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { filesWith } from "../support/bytes.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";
import { ask, mailOf, member } from "./support.ts";

const world = worldForFile();
const sealingOf = async (machine: Machine) => (await machine.bus("status", "--json")).json.sealing;

test("no text reaches the relay's files or backup, and a new home gets the mail under a new key", async () => {
  const relay = await world.relay();
  const [a, b] = await Promise.all([member(relay, "a"), member(relay, "b")]);
  await b.stop();
  await succeed(ask(a, "t@b", "CANARY-waiting"));
  const backup = join(world.dir, "relay.backup");
  await succeed(relay.admin("backup", backup));
  const saved = gunzipSync(readFileSync(backup)).toString();
  expect([saved.includes('"kind":"question"'), saved.includes("CANARY")]).toEqual([true, false]);

  const heir = world.machine("heir");
  await succeed(heir.bus("thread", "add", "t"));
  const token = await relay.tokenFile("b");
  await succeed(heir.bus("connect", relay.url, "--token-file", token, "--take-over"));
  await expect.poll(() => mailOf(heir)).toContain("CANARY-waiting");
  const { key } = await sealingOf(heir);
  expect(await mailOf(a)).toMatch(new RegExp(`KEY CHANGED.*${key}`));
  expect((await a.bus("status")).stdout).toMatch(new RegExp(`CHANGED at .*: b now has ${key}`));
  expect(filesWith(relay.data, '"kind":"question"')).not.toEqual([]);
  expect(filesWith(relay.data, "CANARY")).toEqual([]);
});

test("a restored home has its key still, and a clone under another name has one of its own", async () => {
  const relay = await world.relay();
  const original = await member(relay, "original");
  const { key } = await sealingOf(original);
  const backup = join(world.dir, "home.backup");
  await succeed(original.bus("server", "backup", backup));
  await succeed(original.bus("server", "restore", backup));
  expect(await sealingOf(original)).toEqual({ key: expect.stringMatching(key), others: [] });

  await succeed(original.bus("disconnect"));
  await original.stop();
  const clone = world.machine("clone");
  cpSync(original.home, clone.home, { recursive: true });
  const sealing = await sealingOf(await clone.connect(relay));
  expect(sealing.others).toEqual([{ server: "original", key, changed: null }]);
  expect(sealing.key).not.toBe(key);
});
