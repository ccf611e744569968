import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { type Bus, Machine, ROOT, ran, type World } from "../support/world.ts";
import { bundlePlugin, bundleStandIn, entryOf, type Route } from "./bundle.ts";
import type { controls } from "./stand-in/server.ts";
import type { Version } from "./stand-in/threads.ts";

type Controls = {
  [Name in keyof typeof controls]: (
    ...args: Parameters<(typeof controls)[Name]>
  ) => Promise<Awaited<ReturnType<(typeof controls)[Name]>>>;
};

/** An installed plugin, and the bb that loads it. */
export interface Install {
  version: Version;
  plugin: string;
  standIn: string;
  node: string[];
}

/** Node 20 keeps the WebSocket that bb's Node has behind a flag. */
const THIS_NODE = [
  process.execPath,
  ...("WebSocket" in globalThis ? [] : ["--experimental-websocket", "--no-warnings"]),
];

export async function install(
  world: World,
  route: Route,
  { root = ROOT, node = THIS_NODE, sqliteFrom = ROOT } = {},
): Promise<Install> {
  const isNode20 = node === THIS_NODE && process.versions.node.startsWith("20.");
  const driver = isNode20 ? "better-sqlite3-node20" : "better-sqlite3";
  const sqlite = createRequire(join(sqliteFrom, "package.json")).resolve(driver);
  const [plugin, standIn] = await Promise.all([
    bundlePlugin(root, route, world.dir, sqlite),
    bundleStandIn(world.dir),
  ]);
  return { version: "0.46", plugin, standIn, node };
}

/** bb 0.39 loads a path install from its source, and a git install from a bundle beside its packages. */
export async function installInOldBb(
  world: World,
  source: "git" | "path",
  { root = ROOT, node = THIS_NODE } = {},
): Promise<Install> {
  const out = mkdtempSync(join(world.dir, "installed-"));
  symlinkSync(join(root, "node_modules"), join(out, "node_modules"));
  const plugin = source === "git" ? await bundlePlugin(root, "esm", out) : entryOf(root);
  return { version: "0.39", plugin, standIn: await bundleStandIn(out), node };
}

const usualInstalls = new WeakMap<World, Promise<Install>>();

function usualInstall(world: World) {
  const installed = usualInstalls.get(world) ?? install(world, "esm");
  usualInstalls.set(world, installed);
  return installed;
}

let servers = 0;

/** A machine with a stand-in for bb. `bus` and `as` run `bb bus`, and `terminal` the executable. */
export class BbMachine extends Machine {
  readonly dataDir: string;
  /** Drives the stand-in. */
  readonly bb = new Proxy({} as Controls, {
    get:
      (_target, name: string) =>
      (...args: unknown[]) =>
        this.control(name, args),
  });
  override readonly bus: Bus = (...args) => this.cli(args, { cwd: this.world.dir });
  private readonly installed: Promise<Install>;
  private readonly child: Promise<ChildProcess>;
  private readonly awaited = new Map<number, (reply: { value?: unknown; error?: Error }) => void>();
  private enabled: Promise<void> | undefined;
  private lastId = 0;

  constructor(world: World, name = `bb${++servers}`, installed = usualInstall(world)) {
    super(world, name);
    this.installed = installed;
    this.dataDir = join(world.dir, `${name}-data`);
    world.file(`${name}-data/host-id`, "host_own\n");
    this.child = this.spawn();
  }

  /** Loads or reloads the plugin. The first `bb bus` call does so by itself. */
  load() {
    const loading = this.installed.then(({ plugin }) => this.bb.load(plugin));
    this.enabled ??= loading;
    return loading;
  }

  /** A thread that bb does not have yet is made, on bb's own machine. */
  override as(threadId: string, cwd = this.world.dir): Bus {
    return async (...args) => {
      await this.bb.add(threadId);
      return this.cli(args, { threadId, cwd });
    };
  }

  terminal(thread = ""): Bus {
    return super.as(thread);
  }

  override async endThread(thread: string, verb: string) {
    await this.bb.change(thread, verb === "archive" ? "archived" : "deleted");
    const state = async () => {
      const rows: { thread: string; state: string }[] = (await this.bus("thread", "list", "--json"))
        .json;
      return rows.find((row) => row.thread === thread)?.state;
    };
    for (const giveUpAt = Date.now() + 20_000; (await state()) !== `${verb}d`; ) {
      if (Date.now() > giveUpAt) throw new Error(`the plugin did not see the end of ${thread}`);
    }
  }

  /** Fails if the plugin ever broke one of bb's rules, or ended its process. */
  override async stop() {
    const child = await this.child;
    try {
      await this.bb.disable();
      const { violations } = await this.bb.state();
      if (violations.length > 0) throw new Error(violations.join("\n"));
    } finally {
      if (child.kill()) await once(child, "exit");
    }
    return super.stop();
  }

  private async cli(args: string[], context: { threadId?: string; cwd: string }) {
    await (this.enabled ?? this.load());
    const { exitCode, stdout, stderr } = await this.bb.cli(args, context);
    return ran(exitCode, stdout, stderr);
  }

  private async spawn() {
    const { version, standIn, node } = await this.installed;
    const child = fork(standIn, [this.dataDir, this.world.dir, version], {
      execPath: node[0],
      execArgv: node.slice(1),
      env: { ...this.world.env, ...this.env, JITI: createRequire(import.meta.url).resolve("jiti") },
      serialization: "advanced",
    });
    child.on("message", (reply: { id: number }) => this.awaited.get(reply.id)?.(reply));
    child.on("exit", () => {
      for (const answer of this.awaited.values()) answer({ error: new Error("bb has exited") });
    });
    return child;
  }

  private async control(name: string, args: unknown[]) {
    const child = await this.child;
    const id = ++this.lastId;
    return new Promise((resolve, reject) => {
      this.awaited.set(id, ({ value, error }) => {
        this.awaited.delete(id);
        if (error) reject(error);
        else resolve(value);
      });
      child.send({ id, name, args }, (error) => error && reject(error));
    });
  }
}
