import { type ChildProcess, spawn } from "node:child_process";
import { SECOND } from "../core/duration.ts";
import { BusError } from "../core/errors.ts";
import { ignore } from "../system/deferred.ts";

/** Takes a group's id, a delay and a grace. Its stdin ends when we die, and then nobody renews. */
const SCRIPT = `
  stop() { kill -TERM "-$1" && kill -CONT "-$1" && sleep "$3"; kill -KILL "-$1" 0; }
  { sleep "$2"; stop "$@"; } &
  read _; stop "$@"`;

/**
 * Stops a process group at a deadline, or as soon as this process dies. It is a shell in a session
 * of its own, so it runs on while this process is blocked or stopped.
 */
export class Watchdog {
  private readonly dueAt: number;
  private readonly shell: ChildProcess;

  /** SIGTERM comes after `delayMs`, and SIGKILL `graceMs` later. */
  constructor(group: number, delayMs: number, graceMs: number) {
    this.dueAt = performance.now() + delayMs;
    const seconds = [delayMs, graceMs].map((ms) => (Math.max(0, ms) / SECOND).toFixed(3));
    this.shell = spawn("/bin/sh", ["-c", SCRIPT, "watchdog", String(group), ...seconds], {
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    }).on("error", ignore);
    if (!this.shell.pid)
      throw new BusError("internal", "cannot start /bin/sh to watch the command");
  }

  isDue(): boolean {
    return performance.now() >= this.dueAt;
  }

  dismiss(): void {
    if (this.shell.exitCode === null && this.shell.signalCode === null) {
      signalGroup(this.shell.pid, "SIGKILL");
    }
  }
}

/** Returns whether any process was there to get it. */
export function signalGroup(group: number | undefined, signal: NodeJS.Signals | 0): boolean {
  try {
    return group !== undefined && process.kill(-group, signal);
  } catch {
    return false;
  }
}
