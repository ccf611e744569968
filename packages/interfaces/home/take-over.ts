import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { lockHome } from "../../../local-server/store/home.ts";
import { BusError } from "../../base/core/errors.ts";
import type { Lock } from "../../base/system/sqlite.ts";
import { stopServer } from "../client/home-connection.ts";

const TIMEOUT_MS = 30_000;
const POLL_MS = 20;

/**
 * Takes a home from whatever daemon serves it. A waiting `bus recv` starts another as soon as that
 * one stops, and it may win the lock, so this asks until the lock is ours.
 */
export async function takeOver(home: string, ...signals: AbortSignal[]): Promise<Lock> {
  const ends = [AbortSignal.timeout(TIMEOUT_MS), ...signals];
  const interrupted = Promise.race(ends.map((signal) => once(signal, "abort")));
  while (!ends.some(({ aborted }) => aborted)) {
    const lock = lockHome(home);
    if (lock) return lock;
    const wasRunning = await Promise.race([stopServer(home), interrupted]);
    if (!wasRunning) await sleep(POLL_MS);
  }
  throw new BusError("conflict", `another process has locked ${home}, and does not answer`);
}
