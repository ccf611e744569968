import { attempt } from "../core/index.ts";

/** The wall clock moves away from the steady one by more than this only in a sleep or a step. */
const APART_MS = 50;

let wallLead = Number.POSITIVE_INFINITY;
let uptimeLead = Number.NEGATIVE_INFINITY;
let boot: string | null | undefined;

/** On macOS `os.uptime` has whole seconds, and `hrtime` counts from boot and through a sleep. */
function askSystem(): number {
  if (process.platform === "darwin") return Number(process.hrtime.bigint()) / 1e6;
  return process.getBuiltinModule("node:os").uptime() * 1000;
}

/** Asking the system means reading a file, so in between this follows the steady clock. */
export function uptime(): number {
  const wall = Date.now();
  if (Math.abs(wall - performance.now() - wallLead) > APART_MS) {
    const [system, steady] = [askSystem(), performance.now()];
    uptimeLead = Math.max(uptimeLead, system - steady);
    wallLead = wall - steady;
  }
  return performance.now() + uptimeLead;
}

function readBootId(): string {
  if (process.platform !== "darwin") {
    return process
      .getBuiltinModule("node:fs")
      .readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
  }
  const { execFileSync } = process.getBuiltinModule("node:child_process");
  return execFileSync("/usr/sbin/sysctl", ["-n", "kern.bootsessionuuid"], { encoding: "utf8" });
}

export function bootId(): string | null {
  if (boot === undefined) boot = attempt(readBootId)?.trim() ?? null;
  return boot;
}
