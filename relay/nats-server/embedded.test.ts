import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kvm } from "@nats-io/kv";
import { AuthorizationError, connect } from "@nats-io/transport-node";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { isGone, ps } from "../../test/support/processes.ts";
import { startEmbeddedNats } from "./embedded.ts";
import { findNatsServer } from "./find.ts";

const root = mkdtempSync(join(tmpdir(), "bus-embedded-"));
const newDataDir = () => mkdtempSync(join(root, `a b'c"$HOME\\é[*]-`));
beforeAll(() => findNatsServer(console.error));
afterAll(() => rmSync(root, { recursive: true }));

async function start(dataDir) {
  const nats = await startEmbeddedNats({ dataDir, progress: console.error });
  onTestFinished(nats.stop);
  return nats;
}

async function bucketOn({ url, token }) {
  const connection = await connect({ servers: url, token, reconnect: false });
  onTestFinished(() => connection.close());
  return new Kvm(connection).create("test");
}

/** Starts the server from a process that leads a group, as a shell's foreground job does. */
async function startFromParent(dataDir) {
  const script = `
    import { startEmbeddedNats } from ${JSON.stringify(import.meta.url.replace(".test", ""))};
    process.on("SIGINT", () => console.log("interrupted"));
    console.log(JSON.stringify(await startEmbeddedNats({ dataDir: process.argv[1], progress() {} })));`;
  const args = ["--import", "tsx", "--input-type=module", "-e", script, dataDir];
  const parent = spawn(process.execPath, args, {
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void parent.kill("SIGKILL"));
  const [line] = await once(parent.stdout, "data");
  return { parent, nats: JSON.parse(line) };
}

test("is private: loopback, a secret that is not on argv, and closed files", async () => {
  const dataDir = newDataDir();
  mkdirSync(join(dataDir, "nats"), { mode: 0o755 });
  const nats = await start(dataDir);
  expect(nats.url).toMatch(/^nats:\/\/127\.0\.0\.1:\d+$/);
  await expect(connect({ servers: nats.url })).rejects.toThrow(AuthorizationError);
  expect(ps(nats.pid, "args")).toContain("nats.conf");
  expect(ps(nats.pid, "args")).not.toContain(nats.token);
  expect(statSync(join(dataDir, "nats")).mode & 0o777).toBe(0o700);
  expect(statSync(join(dataDir, "nats", "nats.conf")).mode & 0o777).toBe(0o600);
});

test("is configured to sync every write", async () => {
  const dataDir = newDataDir();
  await start(dataDir);
  expect(readFileSync(join(dataDir, "nats", "nats.conf"), "utf8")).toContain(
    "sync_interval: always",
  );
});

test("says why it ended, and keeps its data", async () => {
  const dataDir = newDataDir();
  const first = await start(dataDir);
  await (await bucketOn(first)).put("key", "kept");
  process.kill(first.pid, "SIGKILL");
  expect(await first.exited).toMatch(/^killed by SIGKILL.*Server is ready/s);
  const second = await start(dataDir);
  expect((await (await bucketOn(second)).get("key")).string()).toBe("kept");
  process.kill(second.pid, "SIGSTOP");
  await second.stop();
  expect(await second.exited).toMatch(/^exit code 0/);
});

test("says why it cannot start", async () => {
  const dataDir = newDataDir();
  mkdirSync(join(dataDir, "nats"));
  writeFileSync(join(dataDir, "nats", "jetstream"), "");
  await expect(start(dataDir)).rejects.toThrow(/did not start.*not a directory/s);
});

test("does not get its parent's Ctrl-C, but dies with it, even while stopped", async () => {
  const { parent, nats } = await startFromParent(newDataDir());
  process.kill(-parent.pid, "SIGINT");
  await once(parent.stdout, "data");
  await (await bucketOn(nats)).put("key", "still served");
  process.kill(nats.pid, "SIGSTOP");
  expect(isGone(nats.pid)).toBe(false);
  parent.kill("SIGKILL");
  await expect.poll(() => isGone(nats.pid)).toBe(true);
});

test("ends a frozen survivor before it starts, even after the directory was moved", async () => {
  const dataDir = newDataDir();
  const { parent, nats } = await startFromParent(dataDir);
  process.kill(-nats.pid, "SIGSTOP");
  parent.kill("SIGKILL");
  await once(parent, "exit");
  expect(isGone(nats.pid)).toBe(false);
  renameSync(dataDir, `${dataDir}-moved`);
  await start(`${dataDir}-moved`);
  expect(ps(nats.pid, "args")).not.toContain("nats.conf");
});

test("leaves the original's server alone when it starts on a copy", async () => {
  const [original, copy] = [newDataDir(), newDataDir()];
  const first = await start(original);
  cpSync(original, copy, { recursive: true });
  await start(copy);
  expect(await (await bucketOn(first)).put("key", "value")).toBe(1);
});
