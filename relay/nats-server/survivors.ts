import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { BusError, systemCodeOf } from "../../packages/base/core/index.ts";
import { runProgram } from "./program.ts";

const LONGEST_WAIT_MS = 30_000;

interface Running {
  pid: number;
  command: string;
}

/**
 * Kills every process whose command line ends in `args`, and waits until they are gone. Unlike a
 * pid file, a command line is there from the process's first moment and never names a stranger.
 */
export async function endSurvivors(args: string[]): Promise<void> {
  const ending = ` ${args.join(" ")}`;
  const patience = AbortSignal.timeout(LONGEST_WAIT_MS);
  for (;;) {
    const running = process.platform === "linux" ? listFromProc() : await listFromPs();
    const survivors = running.filter(({ command }) => command.endsWith(ending));
    if (survivors.length === 0) return;
    for (const { pid } of survivors) {
      if (kill(pid) && !patience.aborted) continue;
      const problem = `an earlier nats-server (pid ${pid}) still uses this data directory and cannot be ended`;
      throw new BusError("conflict", `${problem}. End it, then start the relay again`);
    }
    await sleep(10);
  }
}

function kill(pid: number): boolean {
  try {
    return process.kill(pid, "SIGKILL");
  } catch (error) {
    return systemCodeOf(error) === "ESRCH";
  }
}

/** Small containers have no `ps`. */
function listFromProc(): Running[] {
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.map((pid) => ({ pid: Number(pid), command: commandOf(pid) }));
}

/** Asks thread after thread: the first may have exited while another is still finishing a write. */
function commandOf(pid: string): string {
  for (const thread of unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? []) {
    const command = unlessGone(() => readFileSync(`/proc/${pid}/task/${thread}/cmdline`, "utf8"));
    if (command) return command.replaceAll("\0", " ").trimEnd();
  }
  return "";
}

/** A process can exit while it is being read, and other users' may be hidden. */
function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (/^(ENOENT|ESRCH|EACCES|EPERM)$/.test(String(systemCodeOf(error)))) return undefined;
    throw error;
  }
}

async function listFromPs(): Promise<Running[]> {
  const table = await runProgram("ps", ["-A", "-ww", "-o", "pid=", "-o", "args="]);
  return table
    .split("\n")
    .map((row) => ({ pid: Number.parseInt(row, 10), command: row.trimEnd() }));
}
