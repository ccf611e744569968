import assert from "node:assert/strict";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { HOUR } from "../../../packages/base/core/duration.ts";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import { connect } from "../../../packages/interfaces/client/connect.ts";
import { DataDir } from "../../../relay/auth/data-dir.ts";
import { signToken } from "../../../relay/auth/tokens.ts";
import { findNatsServer } from "../../../relay/nats-server/find.ts";
import { startNatsCluster } from "../../support/nats.ts";
import { freePort } from "../../support/ports.ts";
import { BUS } from "../../support/world.ts";
import { type Bench, progress, type Server } from "../frame/bench.ts";
import { atDistance, type Distance } from "../measure/distance.ts";
import { type Disk, onDisk, slowSyncExecutable } from "../measure/slow-sync.ts";

// Our servers as users run them: the built executable, with its defaults.

export interface Relay {
  url: string;
  token(server: string): Promise<string>;
  pid(): number;
  kill(): Promise<unknown>;
  /** Starts it again on the same port and data. */
  start(): Promise<unknown>;
}

export interface Home {
  home: string;
  /** For a `bus` process that calls this home. */
  env: NodeJS.ProcessEnv;
  /** Calls as the thread `bench`. `client.as(name)` is any other. */
  client: Client;
  pid(): number;
  kill(): Promise<unknown>;
  start(): Promise<unknown>;
}

export type RelaySetUp = Disk & Distance & { nodes?: 1 | 3 };

function startBus(bench: Bench, args: string[], env: NodeJS.ProcessEnv, disk: Disk = {}) {
  return startNode(bench, [BUS, ...args], env, disk);
}

export const nodeArgsOf = (script: URL) => [
  "--import",
  import.meta.resolve("tsx"),
  fileURLToPath(script),
];

export function startScript(bench: Bench, script: URL, env: NodeJS.ProcessEnv, disk: Disk = {}) {
  return startNode(bench, nodeArgsOf(script), env, disk);
}

/** Resolves once the process has printed something. */
async function startNode(bench: Bench, args: string[], env: NodeJS.ProcessEnv, disk: Disk) {
  const server = bench.spawn(onDisk(disk, [process.execPath, ...args]), {
    env: { PATH: process.env.PATH, ...env },
  });
  const exited = once(server.child, "exit").then(() =>
    server.ready(() => Promise.reject(new Error("it exited"))),
  );
  exited.catch(() => undefined);
  await Promise.race([once(server.child.stdout, "data"), exited]);
  return server;
}

function kill({ child }: Server) {
  child.kill("SIGKILL");
  return once(child, "exit");
}

/** A cluster, or else only the environment in which a relay starts its own nats-server. */
export async function startNats(bench: Bench, { nodes = 1, slowSync }: RelaySetUp) {
  const natsServer = await findNatsServer(progress);
  const env = { BUS_NATS_SERVER: slowSync ? slowSyncExecutable(bench, natsServer) : natsServer };
  if (nodes === 1) return { env };
  assert(!slowSync, "a cluster on slow disks is not measured");
  const cluster = await startNatsCluster();
  bench.defer(() => cluster.stop());
  return { env, cluster };
}

export async function startRelay(bench: Bench, setUp: RelaySetUp = {}): Promise<Relay> {
  const { env, cluster } = await startNats(bench, setUp);
  const data = new DataDir(bench.directory());
  const port = await freePort();
  const flags = ["--listen", `127.0.0.1:${port}`, "--data", data.path, ...(cluster?.flags() ?? [])];
  const args = ["relay", "start", ...flags];
  let server = await startBus(bench, args, env);
  const key = data.signingKeys()[0];
  return {
    url: `ws://127.0.0.1:${await atDistance(bench, port, setUp)}`,
    token: (name) =>
      signToken(key, { server: name, issuedAt: Date.now(), expiresAt: Date.now() + HOUR }),
    pid: () => server.child.pid ?? 0,
    kill: () => kill(server),
    async start() {
      server = await startBus(bench, args, env);
    },
  };
}

/** With `relay`, it is connected as `name`. `flags` go to `server run`. */
export async function startHome(
  bench: Bench,
  options: Disk & { relay?: Relay; name?: string; flags?: string[] } = {},
): Promise<Home> {
  const { relay, name = "home", flags = [] } = options;
  const home = bench.directory();
  const env = { BUS_HOME: home };
  const start = () => startBus(bench, ["server", "run", ...flags], env, options);
  let server = await start();
  const client = await connect({ home, thread: "bench", executable: BUS });
  bench.defer(() => client.close());
  if (relay) {
    await client.call("connect", { url: relay.url, token: await relay.token(name) });
    // The keys are pull requests, and only the rows that say --shared are to measure the relay.
    await client.call("config.set", { key: "localRepos", value: "*" });
  }
  return {
    home,
    env,
    client,
    pid: () => server.child.pid ?? 0,
    kill: () => kill(server),
    async start() {
      server = await start();
    },
  };
}
