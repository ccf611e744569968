import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../packages/base/core/errors.ts";
import { Inputs } from "./inputs.ts";
import { withinTime } from "./suite.ts";

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "bus", "bench");

/** Ends a server even if the benchmark is killed outright. */
const TETHER = process.platform === "linux" ? ["setpriv", "--pdeathsig", "TERM"] : [];

export function progress(line: string): void {
  console.error(line);
}

export interface Server {
  child: ChildProcessWithoutNullStreams;
  /** Retries `probe` until it resolves. Fails, with the server's output, if the server ends. */
  ready<T>(probe: () => Promise<T>): Promise<T>;
}

/** What a suite runs in. Whatever is started through it is stopped, last first, by `stop`. */
export class Bench {
  readonly inputs: Inputs;
  /** Suites with large fixtures should shrink them. */
  readonly quick: boolean;
  readonly #cleanups: (() => unknown)[] = [];
  #stopping: Promise<void> | undefined;

  constructor(seed: number, quick: boolean) {
    this.inputs = new Inputs(seed);
    this.quick = quick;
  }

  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
    if (!this.#stopping) return;
    // Set-up that outlived its time limit, or an interrupt, may still be starting things.
    this.#stopping = this.#stopping.then(() => this.#cleanUp());
    throw new Error("the suite has stopped");
  }

  directory(): string {
    const path = mkdtempSync(join(tmpdir(), "run-"));
    this.defer(() => rm(path, { recursive: true, force: true, maxRetries: 3 }));
    return path;
  }

  spawn(argv: string[], options: { env?: NodeJS.ProcessEnv; cwd?: string } = {}): Server {
    const [command = "", ...args] = [...TETHER, ...argv];
    const child = spawn(command, args, options);
    let output = "";
    const keep = (text: unknown) => {
      output = (output + text).slice(-2000);
    };
    child.stdout.on("data", keep);
    child.stderr.on("data", keep);
    child.on("error", keep);
    const ended = new Promise((resolve) => child.on("exit", resolve).on("close", resolve));
    const alive = () => child.exitCode === null && child.signalCode === null;
    this.defer(async () => {
      // SIGTERM first, so that a server can stop its own children.
      child.kill("SIGTERM");
      const insist = setTimeout(() => child.kill("SIGKILL"), 3000);
      await ended;
      clearTimeout(insist);
    });
    return {
      child,
      async ready(probe) {
        const deadline = performance.now() + 60_000;
        for (;;) {
          try {
            return await probe();
          } catch (error) {
            if (!alive() || performance.now() > deadline) {
              throw new Error(`${argv.join(" ")} did not start: ${messageOf(error)}\n${output}`);
            }
          }
          await sleep(25);
        }
      },
    };
  }

  stop(): Promise<void> {
    this.#stopping ??= Promise.resolve().then(() => this.#cleanUp());
    return this.#stopping;
  }

  async #cleanUp(): Promise<void> {
    for (let cleanup = this.#cleanups.pop(); cleanup; cleanup = this.#cleanups.pop()) {
      await withinTime("stopping", 10_000, Promise.resolve().then(cleanup)).catch((error) =>
        progress(`While cleaning up: ${messageOf(error)}`),
      );
    }
  }
}
