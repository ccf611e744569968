import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { jetstreamManager } from "@nats-io/jetstream";
import { Kvm } from "@nats-io/kv";
import { connect, type NatsConnection } from "@nats-io/transport-node";
import { z } from "zod";
import { findNatsServer } from "../../relay/nats-server/find.ts";
import { launchNats, type NatsProcess } from "../../relay/nats-server/launch.ts";
import { freePort } from "./ports.ts";

const DEPLOY = fileURLToPath(new URL("../../deploy/nats/", import.meta.url));
const PATIENCE_MS = 60_000;

const metaGroup = z.object({
  meta_cluster: z.object({ replicas: z.array(z.object({ current: z.literal(true) })).length(2) }),
});

export interface NatsCluster {
  urls: string[];
  token: string;
  /** Holds `token`, for `--nats-token-file`. */
  tokenFile: string;
  nodes: NatsNode[];
  /** What `relay start` needs to keep three replicas here. `through` may name proxies. */
  flags(through?: string[]): string[];
  /** Waits until `stream` has a leader. The stream of bucket `b` is `KV_b`. */
  leaderOf(stream: string): Promise<NatsNode>;
  /** The node that leads the journal of the relay's current store. */
  journalLeader(): Promise<NatsNode>;
  /** Waits until every node has caught up. */
  settled(): Promise<unknown>;
  stop(): Promise<void>;
}

interface Ports {
  client: number;
  cluster: number;
  monitor: number;
}

export class NatsNode {
  readonly url: string;
  readonly monitorUrl: string;
  /** The directory that holds its data. */
  readonly store: string;
  /** Runs it under another program, such as strace. */
  prefix: string[] = [];
  private readonly env: NodeJS.ProcessEnv;
  private server: NatsProcess | undefined;

  constructor(
    readonly name: string,
    ports: Ports,
    private readonly directory: string,
    shared: NodeJS.ProcessEnv,
  ) {
    this.url = `nats://127.0.0.1:${ports.client}`;
    this.monitorUrl = `http://127.0.0.1:${ports.monitor}`;
    this.store = join(directory, name);
    this.env = {
      ...shared,
      NATS_NAME: name,
      NATS_STORE: name,
      NATS_CLIENT_PORT: String(ports.client),
      NATS_CLUSTER_PORT: String(ports.cluster),
      NATS_MONITOR_PORT: String(ports.monitor),
    };
  }

  get pid(): number {
    if (!this.server) throw new Error(`${this.name} is not running`);
    return this.server.pid;
  }

  /** Sends the signal at once. For one that ends the node, resolves when it is gone. */
  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (!this.server) return;
    process.kill(this.server.pid, signal);
    if (["SIGKILL", "SIGTERM", "SIGINT"].includes(signal)) await this.server.exited;
  }

  /** Starts the node on its old ports and data, killing it first if it runs. */
  async restart(): Promise<void> {
    await this.kill();
    const command = [...this.prefix, "sh", join(DEPLOY, "start-node.sh")];
    this.server = await launchNats(command, this.directory, this.env);
    this.server.exited.then(() => {
      this.server = undefined;
    });
  }
}

/** Three nats-server processes on loopback, run by the scripts and configuration that Compose uses. */
export async function startNatsCluster(
  options: { directory?: string; prepare?(node: NatsNode): void } = {},
): Promise<NatsCluster> {
  const program = await findNatsServer(console.error);
  const directory = options.directory ?? mkdtempSync(join(tmpdir(), "bus-cluster-"));
  const ports: Ports[] = [];
  while (ports.length < 3) {
    ports.push({ client: await freePort(), cluster: await freePort(), monitor: await freePort() });
  }
  const env = {
    PATH: process.env.PATH,
    NATS_SERVER: program,
    NATS_SECRETS: directory,
    NATS_HOST: "127.0.0.1",
    NATS_PEERS: ports.map(({ cluster }) => `127.0.0.1:${cluster}`).join(" "),
  };
  execFileSync("sh", [join(DEPLOY, "make-secrets.sh")], { env });
  const tokenFile = join(directory, "client-token");
  const token = readFileSync(tokenFile, "utf8");
  const nodes = ports.map((own, index) => new NatsNode(`nats-${index + 1}`, own, directory, env));
  const urls = nodes.map((node) => node.url);

  const leaderOf = (streamIn: (connection: NatsConnection) => Promise<string>): Promise<NatsNode> =>
    eventually(async () => {
      const connection = await connect({ servers: urls, token, reconnect: false, timeout: 1_000 });
      try {
        const stream = await streamIn(connection);
        const manager = await jetstreamManager(connection, { checkAPI: false, timeout: 1_000 });
        const { cluster } = await manager.streams.info(stream);
        const leader = nodes.find((node) => node.name === cluster?.leader);
        if (!leader) throw new Error(`${stream} has no leader`);
        return leader;
      } finally {
        await connection.close();
      }
    });
  const settled = (): Promise<unknown> =>
    eventually(() => Promise.all(nodes.map((node) => monitor(node, "/healthz"))));
  const stop = async (): Promise<void> => {
    await Promise.all(nodes.map((node) => node.kill()));
    if (!options.directory) rmSync(directory, { recursive: true, force: true });
  };

  try {
    for (const node of nodes) options.prepare?.(node);
    for (const node of nodes) await node.restart();
    await eventually(() => Promise.any(nodes.map(requireLeadsBothPeers)));
    await settled();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    urls,
    token,
    tokenFile,
    nodes,
    flags: (through = urls) => [
      "--nats",
      through.join(","),
      "--nats-token-file",
      tokenFile,
      "--replicas",
      "3",
    ],
    leaderOf: (stream) => leaderOf(async () => stream),
    journalLeader: () => leaderOf(async (connection) => `KV_bus-${await currentStore(connection)}`),
    settled,
    stop,
  };
}

export async function currentStore(connection: NatsConnection): Promise<string> {
  const root = await new Kvm(connection).open("bus", { allow_direct: false });
  return z.object({ id: z.string() }).parse((await root.get("store"))?.json()).id;
}

/** Names a store with a ring of `slots` before any relay does, so that a lap is quick. */
export async function presetRing({ urls, token }: NatsCluster, slots: number): Promise<void> {
  const connection = await connect({ servers: urls, token });
  const root = await eventually(() => new Kvm(connection).create("bus", { replicas: 3 }));
  const identity = { format: 2, id: "short", slots, awaited: [], unsealed: 0 };
  await root.put("store", JSON.stringify(identity));
  await connection.close();
}

/** Until the leader knows both peers, it cannot place three replicas. */
async function requireLeadsBothPeers(node: NatsNode): Promise<void> {
  metaGroup.parse(await monitor(node, "/jsz"));
}

export async function monitor(node: NatsNode, path: string): Promise<unknown> {
  const response = await fetch(node.monitorUrl + path, { signal: AbortSignal.timeout(5_000) });
  if (!response.ok) throw new Error(`${node.name}${path}: ${await response.text()}`);
  return response.json();
}

export async function eventually<T>(attempt: () => Promise<T>): Promise<T> {
  const patience = AbortSignal.timeout(PATIENCE_MS);
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (patience.aborted) throw error;
      await sleep(50);
    }
  }
}
