import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { Agent, fetch as fetchWith } from "undici";
import { expect, test } from "vitest";
import { isLoopback } from "../../packages/base/protocol/transport.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { succeed } from "../support/world.ts";
import { claimShared, untilState } from "./support.ts";

const world = worldForFile();
const ours = makeCertificates(world.dir, "ours");
const theirs = makeCertificates(world.dir, "theirs");
const machine = world.machine("a");

test("the relay serves TLS, and a server trusts only the authority that it was given", async () => {
  const relay = await world.relay("--tls-cert", ours.cert, "--tls-key", ours.key);
  expect(relay.url).toBe(`wss://127.0.0.1:${relay.port}`);
  const tokenFile = await relay.tokenFile("a");
  const connect = async (url: string, ...flags: string[]) => {
    const { code, stderr } = await machine.bus("connect", url, "--token-file", tokenFile, ...flags);
    return `${code} ${stderr}`;
  };

  expect(await connect(relay.url)).toMatch(/^69 .*unable to verify the first certificate/);
  expect(await connect(relay.url, "--ca-file", theirs.ca)).toMatch(
    /^69 .*unable to verify.*--ca-file/,
  );
  const byName = relay.url.replace("127.0.0.1", "localhost");
  expect(await connect(byName, "--ca-file", ours.ca)).toMatch(/^69 .*does not match certificate/);
  expect(await connect(relay.url, "--ca-file", ours.key)).toMatch(/^1 .*not hold a certificate/);
  expect(await connect(relay.url.replace("wss", "ws"))).toMatch(/^69 /);
  expect(await machine.relayState()).toBe("off");

  const savedOnWindows = `\uFEFF${readFileSync(ours.ca, "utf8").replaceAll("\n", "\r\n")}`;
  expect(await connect(relay.url, "--ca-file", world.file("ca.crt", savedOnWindows))).toBe("0 ");
  await succeed(machine.as("t")("join", "--description", "d"));
  await machine.crash();
  await untilState(machine, "connected");
  await succeed(claimShared(machine, "pr:1"));

  const dispatcher = new Agent({ connect: { ca: readFileSync(ours.ca) } });
  world.onClose(() => dispatcher.close());
  const health = () => fetchWith(`https://127.0.0.1:${relay.port}/health`, { dispatcher });
  await expect.poll(async () => (await health()).status).toBe(200);

  await relay.stop();
  relay.flags = ["--tls-cert", theirs.cert, "--tls-key", theirs.key];
  await relay.start();
  await expect
    .poll(async () => (await machine.bus("doctor")).stdout)
    .toMatch(/fail {2}relay.*certificate.*\n.*fix: bus connect wss.* --ca-file/);
});

test.each([
  [["--tls-cert", ours.cert], "go together"],
  [["--tls-cert", ours.cert, "--tls-key", theirs.key], "are not a certificate and its key"],
  [["--tls-cert", "missing.pem", "--tls-key", ours.key], "cannot read --tls-cert"],
])("relay start %j is refused", async (flags, cause) => {
  const { code, stderr } = await world.run(["relay", "start", "--listen", "0", ...flags]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
});

test("only loopback's own names count as loopback", () => {
  const beyond = ["0.0.0.0", "::", "192.0.2.1", "127.0.0.1.example", "localhost.example", ""];
  expect(beyond.filter(isLoopback)).toEqual([]);
  expect(["localhost", "127.0.0.1", "127.8.0.1", "::1", "[::1]"].every(isLoopback)).toBe(true);
});

// These spellings of 127.0.0.1 count as beyond loopback, so a broken guard reaches only our port.
test("plaintext beyond loopback is refused before anything is bound or dialled", async () => {
  const port = await freePort();
  let dialled = 0;
  const listener = createServer((socket) => socket.destroy(void dialled++));
  await once(listener.listen(port, "127.0.0.1"), "listening");
  const data = join(world.dir, "unmade");
  const token = world.file("any.tok", "a.b.c");
  const start = (...flags: string[]) => world.run(["relay", "start", "--data", data, ...flags]);

  const refusals = await Promise.all([
    start("--listen", "0", "--nats", `nats://127.1:${port}`),
    machine.bus("connect", `ws://[::ffff:127.0.0.1]:${port}`, "--token-file", token),
    machine.bus("connect", `ws://127.0.0.1:${port},http://[::ffff:127.0.0.1]:${port}`),
  ]);
  for (const { code, stderr } of refusals) {
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/beyond loopback.*--allow-plaintext/),
    ]);
  }
  expect([dialled, existsSync(data)]).toEqual([0, false]);

  // With the flag, or with a certificate of its own, it gets as far as the port, which is ours.
  expect((await start("--listen", `127.1:${port}`)).stderr).toContain("EADDRINUSE");
  expect((await start("--listen", `127.1:${port}`, "--allow-plaintext")).stderr).toContain(
    "EADDRINUSE",
  );
  listener.close();
});
