import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LOCK_FILE, lockHome } from "../../../local-server/index.ts";
import { BusError } from "../../base/core/index.ts";
import type { Lock } from "../../base/sqlite/index.ts";
import { askToMakeWay, HomeConnection, stopServer } from "../client/index.ts";

const TIMEOUT_MS = 30_000;
const POLL_MS = 20;

function stillLocked(home: string): BusError {
  return new BusError("conflict", `another process has locked ${home}, and does not answer`);
}

/** Undefined when another serves the home. One that is only starting or stopping is waited for. */
export async function lockUnlessServed(home: string): Promise<Lock | undefined> {
  for (const giveUpAt = Date.now() + TIMEOUT_MS; Date.now() < giveUpAt; ) {
    const lock = lockHome(home);
    if (lock) return lock;
    const other = await HomeConnection.open(home);
    other?.close();
    if (other) return undefined;
    await sleep(POLL_MS + 30 * Math.random());
  }
  throw stillLocked(home);
}

/** False when none was running. It waits for one that is starting, or whose socket was deleted. */
export async function stopAnyServer(home: string): Promise<boolean> {
  if (await stopServer(home)) return true;
  if (!existsSync(join(home, LOCK_FILE))) return false;
  const lock = await lockUnlessServed(home);
  lock?.release();
  return !lock && stopServer(home);
}

/** Takes a home from whatever daemon serves it. */
export function takeOver(home: string, ...signals: AbortSignal[]): Promise<Lock> {
  return takeBy(stopServer, home, signals);
}

/** Takes a home, but from no other server than a daemon that was started on demand. */
export function takeFromOnDemand(home: string): Promise<Lock> {
  return takeBy(stopOnDemand, home, []);
}

async function stopOnDemand(home: string): Promise<boolean> {
  const connection = await HomeConnection.open(home);
  if (!connection) return false;
  const { type } = await askToMakeWay(connection);
  if (type === "retry" || type === "lost") return connection.closed.then(() => true);
  connection.close();
  throw new BusError(
    "conflict",
    `${home} is served by \`bus server run\`, by bb or by another program. Stop that, or call it with connect({ home })`,
  );
}

/**
 * A waiting `bus recv` starts another daemon as soon as one stops, and it may win the lock, so this
 * calls `stop` until the lock is ours.
 */
async function takeBy(
  stop: typeof stopServer,
  home: string,
  signals: AbortSignal[],
): Promise<Lock> {
  const ends = [AbortSignal.timeout(TIMEOUT_MS), ...signals];
  const interrupted = Promise.race(ends.map((signal) => once(signal, "abort")));
  while (!ends.some(({ aborted }) => aborted)) {
    const lock = lockHome(home);
    if (lock) return lock;
    const wasRunning = await Promise.race([stop(home), interrupted]);
    if (!wasRunning) await sleep(POLL_MS);
  }
  throw stillLocked(home);
}
