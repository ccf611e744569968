import { spawnSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

// A signal is only queued when `process.kill` returns. These wait until it has taken effect.

export const ps = (pid: number, column: string) =>
  spawnSync("ps", ["-ww", "-o", `${column}=`, "-p", `${pid}`], { encoding: "utf8" }).stdout.trim();

/** A zombie that still has threads (`l`) still has its sockets and locks. */
export const isGone = (pid: number) => /^(?:Z[^l]*)?$/.test(ps(pid, "stat"));

/** `kill -9`. A dying process closes its connections some time before it stops listening. */
export async function kill(pid: number) {
  process.kill(pid, "SIGKILL");
  while (!isGone(pid)) await sleep(10);
}

export async function freeze(pid: number) {
  process.kill(pid, "SIGSTOP");
  while (!isGone(pid) && !ps(pid, "stat").startsWith("T")) await sleep(10);
}
