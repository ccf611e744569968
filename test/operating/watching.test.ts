import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect as connectToNats } from "@nats-io/transport-node";
import { beforeAll, expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, type RelayProcess, ROOT, succeed } from "../support/world.ts";
import { outsideNats } from "./outside-nats.ts";
import { get, member, standbyFor, untilState } from "./support.ts";

const world = worldForFile();
let nats: Awaited<ReturnType<typeof outsideNats>>;
let relay: RelayProcess;
let standby: RelayProcess;
let a: Machine;
let b: Machine;

beforeAll(async () => {
  nats = await outsideNats(world);
  relay = await world.relay("--nats", nats.url);
  standby = await standbyFor(relay);
  [a, b] = await Promise.all(["hush-a", "hush-b"].map((name) => member(relay, name)));
});

async function health(of: RelayProcess) {
  const response = await get(of, "/health");
  const body = await response.text();
  expect(body).toMatch(/^\{.*\}\n$/);
  return { status: response.status, ...JSON.parse(body) };
}

async function metric(name: string) {
  const lines = (await (await get(relay, "/metrics")).text()).split("\n");
  return Number(lines.find((line) => line.startsWith(`bus_relay_${name} `))?.split(" ")[1]);
}

test("metrics and logs count what happens, and hold no text of a user's and no token", async () => {
  const secret = a.as("hush-thread");
  await succeed(secret("join", "--description", "hush-description"));
  await succeed(secret("claim", "lock:hush-lock", "--shared", "--reason", "hush-reason"));
  await a.as("t")("claim", "lock:hush-lock", "--shared", "--reason", "r", "--wait");
  await b.stop();
  const body = world.file("body", "hush-body");
  const fields = ["--ref", "pr:1", "--ask", "hush-ask", "--body-file", body];
  await succeed(secret("question", "--to", "t@hush-b", ...fields));
  const foreign = await world.run(["relay", "token", "hush-a", "--data", "foreign"]);
  const tokenFile = world.file("foreign.tok", foreign.stdout);
  expect((await world.machine().bus("connect", relay.url, "--token-file", tokenFile)).code).toBe(1);

  const response = await get(relay, "/metrics");
  const text = await response.text();
  expect(response.headers.get("content-type")).toMatch(/^text\/plain; version=0.0.4/);
  expect(text.split("\n")).toEqual(
    expect.arrayContaining(
      [
        'role{role="active"} 1',
        "servers_connected 1",
        "threads 3",
        "claims 1",
        "waiters 1",
        "backlog 1",
        'requests_total{op="claim"} 2',
        'connections_ended_total{cause="token"} 1',
      ].map((line) => `bus_relay_${line}`),
    ),
  );
  expect(text + JSON.stringify(await health(relay))).not.toContain("hush");
  expect(await (await get(standby, "/metrics")).text()).toContain('role{role="standby"} 1');
  expect((await relay.admin("servers")).stdout).toMatch(/^hush-b {2}offline .* backlog 1$/m);
  expect((await get(relay, "/other")).status).toBe(404);

  await untilState(b, "connected");
  const logs = relay.log + readFileSync(join(a.home, "server.log"), "utf8");
  const entries = logs
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(entries).toContainEqual(
    expect.objectContaining({ level: "info", msg: "server connected", server: "hush-a" }),
  );
  expect(entries).toContainEqual(expect.objectContaining({ name: "server", state: "connected" }));
  // Every token starts with the same header.
  expect(logs).not.toMatch(/hush-(?![ab]\b)|eyJ/);
});

test("a load balancer's default probe, with OPTIONS and no host, is answered", async () => {
  const probe = connect(relay.port, "127.0.0.1");
  probe.write("OPTIONS /health HTTP/1.0\r\n\r\n");
  expect(await readText(probe)).toMatch(/^HTTP\/1.1 200 .*no-store.*"writable":true/s);
});

test("a health check writes, and a flood of them at most once a second", async () => {
  const commits = () => metric("commit_seconds_count");
  const idle = await commits();
  await expect.poll(async () => (await health(relay)).writable && commits()).toBeGreaterThan(idle);

  const [before, started] = [await commits(), Date.now()];
  for (let wave = 0; wave < 10; wave++) {
    await Promise.all(Array.from({ length: 30 }, (_, i) => health(i % 2 ? relay : standby)));
  }
  const written = (await commits()) - before;
  // For each of two relays, and a little for the relay's own timekeeping.
  expect(written).toBeLessThanOrEqual(2 * Math.ceil((Date.now() - started) / 1000) + 4);
  await expect
    .poll(() => health(standby))
    .toEqual({ status: 200, role: "standby", writable: true });
});

test("SIGTERM under load exits 0, keeps all that was answered, and hands over", async () => {
  await a.connect(relay, `${relay.url},${standby.url}`);
  const client = await clientOf(a, "t");
  const answered: [string, number][] = [];
  let stopped = false;
  const load = Array.from({ length: 4 }, async (_, worker) => {
    for (let n = 0; !stopped && n < 500; n++) {
      const resource = `lock:load-${worker}-${n}`;
      const answer = await client.request("claim", { resource, shared: true, reason: "r" });
      answered.push([resource, answer.exit_code]);
    }
  });
  await expect.poll(() => answered.length).toBeGreaterThan(20);
  await relay.stop();
  stopped = true;
  await Promise.all(load);

  expect(relay.child?.exitCode).toBe(0);
  await expect.poll(() => relay.log).toMatch(/"draining".*the relay is stopping.*"stopped"/s);
  await expect.poll(() => health(standby)).toEqual({ status: 200, role: "active", writable: true });
  await untilState(a, "connected");
  const leases = answered.map(async ([resource]) => {
    const { held } = await client.call("lease", { resource, shared: true });
    return [resource, held ? 0 : 69];
  });
  expect(await Promise.all(leases)).toEqual(answered);
});

test("health fails while NATS answers but cannot write, and comes back with it", async () => {
  const { relay: store } = (await succeed(a.bus("lease", "pr:1", "--shared"))).json;
  const connection = await connectToNats({ servers: nats.url });
  world.onClose(() => connection.close());
  const { streams } = await jetstreamManager(connection);
  await streams.update(`KV_bus-${store}`, { max_msg_size: 1 });
  await expect.poll(() => health(standby)).toMatchObject({ status: 503, writable: false });
  await streams.update(`KV_bus-${store}`, { max_msg_size: -1 });
  await expect.poll(() => health(standby)).toMatchObject({ status: 200, writable: true });
});

test("Compose's own health check passes on a relay, and fails once its store is gone", async () => {
  const compose = readFileSync(join(ROOT, "docker-compose.yml"), "utf8");
  const script = /'(fetch.*)'/.exec(compose)?.[1].replace("7420", String(standby.port)) ?? "";
  const check = () => spawnSync(process.execPath, ["-e", script], { env: {} }).status;
  await expect.poll(check).toBe(0);
  await nats.stop();
  await expect.poll(check).toBe(1);
});
