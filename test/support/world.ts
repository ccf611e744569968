import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { stopServer } from "../../packages/interfaces/client/home-connection.ts";
import { findNatsServer } from "../../relay/nats-server/find.ts";
import { freePort } from "./ports.ts";
import { kill } from "./processes.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BUS = join(ROOT, "dist/bus.cjs");

export interface Ran {
  code: number | null;
  stdout: string;
  stderr: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests assert on the shape
  readonly json: any;
}

export function ran(code: number | null, stdout: string, stderr: string): Ran {
  return Object.defineProperty({ code, stdout, stderr }, "json", {
    get: () => JSON.parse(stdout),
  }) as Ran;
}

export async function finished(child: ChildProcess): Promise<Ran> {
  const out = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name]?.setEncoding("utf8").on("data", (text) => {
      out[name] += text;
    });
  }
  const [code] = await once(child, "close");
  return ran(code, out.stdout, out.stderr);
}

export type Bus = (...args: string[]) => Promise<Ran>;

/** Real `bus` processes in a temporary directory, with nothing of the user's. `close` ends them all. */
export class World {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "bus-")));
  readonly env: NodeJS.ProcessEnv = { PATH: process.env.PATH, HOME: this.dir };
  readonly executable: string;
  private readonly cleanups: (() => unknown)[] = [];
  private homes = 0;

  constructor(
    executable = BUS,
    readonly node = process.execPath,
  ) {
    this.executable = executable;
  }

  onClose(cleanup: () => unknown) {
    this.cleanups.push(cleanup);
  }

  /** Writes a file in this world, and returns its path. */
  file(name: string, content: string | Uint8Array = "") {
    const path = join(this.dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  /** `prefix` runs it under another program, such as strace. */
  spawn(args: string[], env: NodeJS.ProcessEnv = {}, cwd = this.dir, prefix: string[] = []) {
    const [command, ...rest] = [...prefix, this.node, this.executable, ...args];
    return spawn(command, rest, { cwd, env: { ...this.env, ...env } });
  }

  run(args: string[], env: NodeJS.ProcessEnv = {}, cwd = this.dir) {
    const child = this.spawn(args, env, cwd);
    child.stdin.end();
    return finished(child);
  }

  /** A home. Its server starts with the first call. */
  machine(name = `home${++this.homes}`) {
    return new Machine(this, name);
  }

  /** A relay in a directory of its own. */
  async unstartedRelay(...flags: string[]) {
    this.env.BUS_NATS_SERVER ??= await findNatsServer(console.error);
    return new RelayProcess(this, await freePort(), flags);
  }

  async relay(...flags: string[]) {
    const relay = await this.unstartedRelay(...flags);
    await relay.start();
    return relay;
  }

  async close() {
    const failures: unknown[] = [];
    for (const cleanup of this.cleanups.reverse()) {
      await Promise.resolve()
        .then(cleanup)
        .catch((error) => failures.push(error));
    }
    // What a stopped process had started, such as its nats-server, may write for a moment longer.
    await rm(this.dir, { recursive: true, force: true, maxRetries: 10 });
    if (failures.length > 0) throw failures[0];
  }
}

export class Machine {
  readonly home: string;
  readonly env: NodeJS.ProcessEnv;
  /** Runs `bus` with no thread. */
  readonly bus: Bus = (...args) => this.world.run(args, this.env);

  constructor(
    readonly world: World,
    readonly name: string,
  ) {
    this.home = join(world.dir, name);
    this.env = { BUS_HOME: this.home };
    world.onClose(() => this.stop());
  }

  as(thread: string, cwd?: string): Bus {
    return (...args) => this.world.run(args, { ...this.env, BUS_THREAD: thread }, cwd);
  }

  /** Connects under this machine's name. `url` may be a proxy's, or a list. */
  async connect(relay: RelayProcess, url = relay.url) {
    await succeed(this.bus("connect", url, "--token-file", await relay.tokenFile(this.name)));
    return this;
  }

  /** Ends a thread as its host would. `verb` is `archive` or `delete`. */
  async endThread(thread: string, verb: string) {
    await succeed(this.bus("thread", verb, thread));
  }

  async pid(): Promise<number> {
    return (await this.bus("status", "--json")).json.pid;
  }

  async relayState(): Promise<string> {
    return (await this.bus("status", "--json")).json.relay.state;
  }

  /** `kill -9`, returning once the process is gone. */
  async crash() {
    await kill(await this.pid());
  }

  stop() {
    return stopServer(this.home);
  }
}

export class RelayProcess {
  readonly data: string;
  flags: string[];
  prefix: string[] = [];
  url = "";
  log = "";
  child: ChildProcess | undefined;

  constructor(
    readonly world: World,
    readonly port: number,
    flags: string[],
    data = join(world.dir, `relay${port}`),
  ) {
    this.flags = flags;
    this.data = data;
    world.onClose(() => this.stop());
  }

  async start() {
    const args = [
      "relay",
      "start",
      "--listen",
      `127.0.0.1:${this.port}`,
      "--data",
      this.data,
      ...this.flags,
    ];
    const child = this.world.spawn(args, {}, undefined, this.prefix);
    this.child = child;
    child.stderr.on("data", (text) => {
      this.log = (this.log + text).slice(-100_000);
    });
    const [first] = await Promise.race([once(child.stdout, "data"), once(child, "close")]);
    const url = /^relay listening on (\S+)\n$/.exec(String(first))?.[1];
    if (!url) throw new Error(`the relay did not start: ${this.log}`);
    this.url = url;
  }

  async stop(signal: NodeJS.Signals = "SIGTERM") {
    const { child } = this;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    child.kill("SIGCONT");
    await once(child, "exit");
  }

  admin(...args: string[]) {
    return this.world.run(["relay", ...args, "--data", this.data]);
  }

  async tokenFile(server: string, ...flags: string[]) {
    const { stdout } = await succeed(this.admin("token", server, ...flags));
    return this.world.file(`${server}-${crypto.randomUUID()}.tok`, stdout);
  }
}

/** For set-up steps: throws unless the command exits 0. */
export async function succeed(running: Promise<Ran>) {
  const result = await running;
  if (result.code !== 0) throw new Error(`rc ${result.code}: ${result.stderr}${result.stdout}`);
  return result;
}
