import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Side } from "../frame/suite.ts";

export function residentMiB(pid: number): number {
  return Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" })) / 1024;
}

export function memoryOf(name: string, pid: number): Side {
  return { name, measure: async () => ({ value: residentMiB(pid) }) };
}

/** How long the main thread of a process has run. */
export function cpuNanoseconds(pid: number): number {
  return Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]);
}
