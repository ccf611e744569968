import { cpSync, createWriteStream, type WriteStream } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Disk } from "../support/disk.ts";
import { type NatsCluster, presetRing, startNatsCluster } from "../support/nats.ts";
import { freePort } from "../support/ports.ts";
import { startProxy } from "../support/proxy.ts";
import { ServerProcess } from "../support/server.ts";
import { RelayProcess, succeed, World } from "../support/world.ts";
import { STEPPING_CLOCK } from "./stepping-clock.ts";

type Proxy = Awaited<ReturnType<typeof startProxy>>;

export interface DeploymentOptions {
  servers: number;
  /** Puts each NATS node and each home on a `Disk`. */
  disks?: boolean;
  /** The size of the first store's ring, if not the usual one. */
  slots?: number;
  /** Where the processes' logs go. */
  logs?: string;
}

/** Three NATS nodes, two relays and some local servers, with a proxy on each of our links. */
export class Deployment {
  readonly world = new World();
  cluster!: NatsCluster;
  readonly relays: RelayProcess[] = [];
  readonly servers: ServerProcess[] = [];
  /** The proxies that each relay and each server dials out through. */
  readonly links = new Map<RelayProcess | ServerProcess, Proxy[]>();
  /** By path. */
  readonly disks = new Map<string, Disk>();
  private readonly tokenFiles = new Map<ServerProcess, string>();
  private readonly logs = new Map<string, WriteStream>();

  constructor(private readonly options: DeploymentOptions) {}

  async start() {
    const { world } = this;
    this.cluster = await startNatsCluster({
      directory: world.dir,
      prepare: (node) => this.addDisk(node.store),
    });
    world.onClose(() => this.cluster.stop());
    if (this.options.slots) await presetRing(this.cluster, this.options.slots);
    for (const name of ["relay-1", "relay-2"]) await this.addRelay(name);
    const names = Array.from({ length: this.options.servers }, (_, i) => `s${i + 1}`);
    await Promise.all(names.map((name) => this.addServer(name)));
    this.servers.sort((a, b) => a.machine.name.localeCompare(b.machine.name));
    return this;
  }

  async startRelay(relay: RelayProcess) {
    const started = relay.start();
    relay.child?.stderr?.on("data", (text) => this.log(basename(relay.data), text));
    await started;
  }

  /** The relays, as `server` reaches them. */
  urlsOf(server: ServerProcess) {
    return (this.links.get(server) ?? []).map(({ url }) => url).join();
  }

  connect(server: ServerProcess, urls: string, ...flags: string[]) {
    const tokenFile = this.tokenFiles.get(server) ?? "";
    return server.machine.bus("connect", urls, "--token-file", tokenFile, ...flags);
  }

  /** Undefined while none says that it is active. */
  async activeRelay(patienceMs = 2_000) {
    const asked = this.relays.map(async (relay) => {
      const signal = AbortSignal.timeout(patienceMs);
      const health = await fetch(`http://127.0.0.1:${relay.port}/health`, { signal });
      if ((await health.json()).role !== "active") throw new Error("not active");
      return relay;
    });
    return Promise.any(asked).catch(() => undefined);
  }

  /** Resolves once the relay has answered each server, to false if that takes over `patienceMs`. */
  async serves(patienceMs = 120_000) {
    const patience = AbortSignal.timeout(patienceMs);
    const input = { resource: "lock:probe", shared: true };
    const answered = this.servers.map(async (server) => {
      while (!(await server.call(null, "lease", input))?.ok) {
        if (patience.aborted) return false;
        await sleep(20);
      }
      return true;
    });
    return (await Promise.all(answered)).every(Boolean);
  }

  private log(name: string, text: Buffer | string) {
    const { logs } = this.options;
    if (!logs) return;
    if (!this.logs.has(name)) this.logs.set(name, createWriteStream(join(logs, `${name}.log`)));
    this.logs.get(name)?.write(text);
  }

  close() {
    return this.world.close();
  }

  private async addRelay(name: string) {
    const { world, cluster } = this;
    const proxies = await this.proxiesTo(cluster.urls);
    const flags = cluster.flags(proxies.map(({ url }) => url.replace("ws:", "nats:")));
    const relay = new RelayProcess(world, await freePort(), flags, join(world.dir, name));
    const key = (of: RelayProcess) => join(of.data, "signing-key.pem");
    if (this.relays.length > 0) cpSync(key(this.relays[0]), key(relay));
    this.relays.push(relay);
    this.links.set(relay, proxies);
    await this.startRelay(relay);
  }

  private async addServer(name: string) {
    this.addDisk(join(this.world.dir, name));
    const proxies = await this.proxiesTo(this.relays.map(({ url }) => url));
    const server = new ServerProcess(this.world.machine(name));
    server.prefix = STEPPING_CLOCK;
    server.onLog = (text) => this.log(name, text);
    this.servers.push(server);
    this.links.set(server, proxies);
    await server.start();
    this.tokenFiles.set(server, await this.relays[0].tokenFile(name));
    await succeed(this.connect(server, this.urlsOf(server)));
  }

  private async proxiesTo(urls: string[]) {
    const proxies = await Promise.all(urls.map((url) => startProxy(Number(new URL(url).port))));
    for (const proxy of proxies) this.world.onClose(proxy.close);
    return proxies;
  }

  private addDisk(path: string) {
    if (!this.options.disks) return;
    const disk = new Disk(path);
    this.disks.set(path, disk);
    this.world.onClose(() => disk.unmount());
  }
}
