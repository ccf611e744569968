import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { BusError } from "../../packages/base/core/index.ts";

const LOG_TAIL_LINES = 12;
const START_TIMEOUT_MS = 120_000;
const STOP_GRACE_MS = 10_000;

/**
 * The shell leaves a watcher behind and becomes the server. The watcher reads a pipe that only we
 * hold open, so it wakes however we end, and then kills its own process group.
 */
const TETHER = `exec 3<&0 </dev/null
(read -r _ <&3; kill -s KILL 0) 2>/dev/null &
exec "$@" 3<&-`;

export interface NatsProcess {
  url: string;
  pid: number;
  /** Says why the server ended, with the tail of its log. */
  exited: Promise<string>;
  stop(): Promise<void>;
}

/**
 * Starts a nats-server and waits until it takes clients. It dies with this process, and has a
 * process group of its own, so a terminal's Ctrl-C does not reach it.
 */
export async function launchNats(
  command: string[],
  cwd: string,
  env?: NodeJS.ProcessEnv,
): Promise<NatsProcess> {
  const child = spawn("/bin/sh", ["-c", TETHER, "sh", ...command], {
    cwd,
    env,
    detached: true,
    stdio: ["pipe", "ignore", "pipe"],
  });
  const tail: string[] = [];
  const listening = new Promise<string>((resolve) => {
    let address: string | undefined;
    createInterface({ input: child.stderr }).on("line", (line) => {
      if (tail.push(line) > LOG_TAIL_LINES) tail.shift();
      address ??= /Listening for client connections on (\S+)/.exec(line)?.[1];
      if (address && line.endsWith("Server is ready")) resolve(`nats://${address}`);
    });
  });
  const exited = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("close", (code, signal) => {
      resolve([signal ? `killed by ${signal}` : `exit code ${code}`, ...tail].join("\n"));
    });
  });
  const killUnless = <T>(outcome: Promise<T>, timeoutMs: number): Promise<T> => {
    const timer = setTimeout(() => child.kill("SIGKILL"), timeoutMs);
    return outcome.finally(() => clearTimeout(timer));
  };

  const url = await killUnless(
    Promise.race([listening, exited.then(() => undefined)]),
    START_TIMEOUT_MS,
  );
  if (!url || !child.pid) {
    const why = `${child.killed ? "it took too long, and was " : ""}${await exited}`;
    throw new BusError("unavailable", `nats-server did not start in ${cwd}: ${why}`);
  }
  const stop = async (): Promise<void> => {
    child.kill("SIGTERM");
    child.kill("SIGCONT");
    await killUnless(exited, STOP_GRACE_MS);
  };
  return { url, pid: child.pid, exited, stop };
}
