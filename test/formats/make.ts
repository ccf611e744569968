import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, relative } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { Kvm } from "@nats-io/kv";
import { connect } from "@nats-io/transport-node";
import { systemClock } from "../../packages/base/system/clock.ts";
import { homeSocket } from "../../packages/base/system/paths.ts";
import { Client } from "../../packages/interfaces/client/client.ts";
import { SocketTransport } from "../../packages/interfaces/client/socket-transport.ts";
import { DataDir } from "../../relay/auth/data-dir.ts";
import { signToken } from "../../relay/auth/tokens.ts";
import { encodeSnapshot } from "../../relay/journal/format.ts";
import { recover } from "../../relay/journal/recover.ts";
import { connectNats } from "../../relay/nats/backend.ts";
import { outsideNats } from "../operating/outside-nats.ts";
import { type Machine, type RelayProcess, ROOT, succeed, World } from "../support/world.ts";
import { fill, READS } from "./contents.ts";
import { FIXTURES, FORMATS, type Manifest, type StoreDump } from "./fixture.ts";
import { exchangeLine } from "./lines.ts";
import { tapLink } from "./tap.ts";

// `npm run fixtures`: writes this release's files to test/fixtures/formats/VERSION.

const NEVER = Date.UTC(2200, 0);
const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const target = join(FIXTURES, version);
const { values } = parseArgs({ options: { overwrite: { type: "boolean" } } });
if (existsSync(target) && !values.overwrite) {
  console.error(
    `${relative(ROOT, target)} exists, and a released fixture never changes. Raise the version ` +
      `in package.json, or, if ${version} is unreleased: npm run fixtures -- --overwrite`,
  );
  process.exit(1);
}

const world = new World();
try {
  const files = await make();
  rmSync(target, { recursive: true, force: true });
  mkdirSync(target, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    const bytes = Buffer.isBuffer(content) ? content : `${JSON.stringify(content, null, 1)}\n`;
    writeFileSync(join(target, name), name.endsWith(".gz") ? gzipSync(bytes) : bytes);
  }
  console.log(`wrote ${relative(ROOT, target)}`);
} finally {
  await world.close();
}

async function make() {
  const nats = await outsideNats(world);
  const relay = await world.relay("--nats", nats.url);
  const tap = await tapLink(world, relay.url);
  const [a, b] = [world.machine("a"), world.machine("b")];
  const tokens = {
    a: await admit(a, relay, tap.url),
    b: await admit(b, relay, relay.url),
    revoked: await lastingToken(relay, "revoked"),
  };
  await succeed(relay.admin("revoke", "revoked"));
  await fill(a, b);

  const answers = [];
  for (const read of READS) answers.push(await answerTo(a, ...read));
  const socket = await socketLines(a);
  await succeed(a.bus("server", "backup", "home.backup"));
  await a.stop();
  await succeed(relay.admin("backup", "relay.backup"));
  await relay.stop();
  const manifest: Manifest = { formats: FORMATS, madeAt: Date.now(), answers };
  return {
    "manifest.json": manifest,
    "home.db.gz": readFileSync(join(a.home, "bus.db")),
    "recipient.db.gz": readFileSync(join(b.home, "bus.db")),
    "home.backup.gz": readFileSync(join(world.dir, "home.backup")),
    "relay.backup": readFileSync(join(world.dir, "relay.backup")),
    "relay-directory.json.gz": filesIn(relay.data),
    "tokens.json.gz": tokens,
    "store.json.gz": await dumpStore(nats.url),
    "link.json.gz": tap.frames,
    "socket.json": socket,
  };
}

/** `relay token` stops at ten years, and a fixture must not. */
function lastingToken(relay: RelayProcess, server: string) {
  const directory = new DataDir(relay.data);
  const issuedAt = Date.now();
  directory.noteIssued(server, issuedAt);
  return signToken(directory.signingKeys()[0], { server, issuedAt, expiresAt: NEVER });
}

async function admit(machine: Machine, relay: RelayProcess, url: string) {
  const token = await lastingToken(relay, machine.name);
  await succeed(machine.bus("connect", url, "--token-file", world.file("token", token)));
  return token;
}

async function answerTo(machine: Machine, line: string, shows: string, passing: string[] = []) {
  const argv = [...line.split(" "), "--json"];
  const { stdout } = await succeed(machine.as("t")(...argv));
  if (!stdout.includes(shows)) throw new Error(`bus ${line} does not show ${shows}: ${stdout}`);
  const json = JSON.parse(stdout, (key, value) => (passing.includes(key) ? undefined : value));
  return { argv, json };
}

/** What the executable and the client each send to a home's socket, and what comes back. */
async function socketLines(machine: Machine) {
  const home = join(world.dir, "tapped");
  mkdirSync(home);
  const exchanges: { request: string; reply: unknown }[] = [];
  const server = createServer((socket) => {
    createInterface({ input: socket }).on("line", async (line) => {
      const reply = await exchangeLine(machine.home, line);
      exchanges.push({ request: line.replaceAll(world.dir, "/"), reply });
      socket.write(`${JSON.stringify(reply)}\n`);
    });
  });
  await once(server.listen(homeSocket(home)), "listening");
  await succeed(world.run(["config", "get", "defaultRepo"], { BUS_HOME: home }));
  const origin = { thread: "t", cwd: null, userHome: null };
  const client = new Client(new SocketTransport(home, world.executable), origin);
  await client.call("config.get", { key: "defaultRepo" });
  client.close();
  server.close();
  return exchanges;
}

function filesIn(directory: string) {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(files.map((f) => [relative(directory, f), readFileSync(f, "utf8")]));
}

async function dumpStore(url: string): Promise<StoreDump> {
  const [backend, connection] = [
    await connectNats({ servers: url }, 1),
    await connect({ servers: url }),
  ];
  try {
    const store = await backend.openStore([]);
    const { state, stateBatch: batch } = await recover(store, systemClock);
    const slots: StoreDump["slots"] = {};
    for (let slot = 1; slot <= batch; slot++) {
      slots[slot] = Buffer.from((await store.read(slot))?.bytes ?? []).toString();
    }
    // A relay takes its own only after thousands of batches.
    const chunks = encodeSnapshot(batch, state.whole(state.replayedAt));
    const identity = await (await new Kvm(connection).open("bus")).get("store");
    return {
      identity: JSON.parse(identity?.string() ?? ""),
      slots,
      snapshot: { batch, text: Buffer.concat([...chunks]).toString() },
    };
  } finally {
    await Promise.all([backend.close(), connection.close()]);
  }
}
