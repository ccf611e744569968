import { type ChildProcess, spawn } from "node:child_process";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../core/duration.ts";
import { ignore } from "../system/deferred.ts";

const POLL_MS = 20;
/** It reads the group's id. If its stdin then closes without a line, we were killed, and nobody renews. */
const WATCHDOG =
  'read id || exit; read _ || { kill -TERM "-$id" && sleep "$1" && kill -KILL "-$id"; }';

/** The exit code that a shell gives a command which `signal` ended. */
export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** A command, with everything that it starts. */
export class ProcessGroup {
  /** The command's exit code. Rejects if it could not be started. */
  readonly exited: Promise<number>;
  private readonly leader: ChildProcess;
  private readonly watchdog: ChildProcess;

  constructor([program = "", ...args]: string[], env: NodeJS.ProcessEnv, graceMs: number) {
    // First, so that the command never runs unwatched while this starts.
    const watch = ["-c", WATCHDOG, "bus-hold", String(graceMs / SECOND)];
    this.watchdog = spawn("/bin/sh", watch, {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    this.watchdog.stdin?.on("error", ignore);
    const leader = spawn(program, args, { env, stdio: "inherit", detached: true });
    if (leader.pid === undefined) this.watchdog.stdin?.end();
    else this.watchdog.stdin?.write(`${leader.pid}\n`);
    this.leader = leader;
    this.exited = new Promise((resolve, reject) => {
      leader.on("error", reject);
      leader.on("exit", (code, signal) => resolve(signal ? exitCodeOf(signal) : (code ?? 1)));
    });
  }

  /** Returns whether any process was there to get it. */
  signal(signal: NodeJS.Signals | 0): boolean {
    try {
      return this.leader.pid !== undefined && process.kill(-this.leader.pid, signal);
    } catch {
      return false;
    }
  }

  /** SIGTERM, then SIGKILL for whatever is left after `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    const patience = AbortSignal.timeout(Math.floor(graceMs));
    this.signal("SIGTERM");
    this.signal("SIGCONT");
    while (this.signal(0) && !patience.aborted) await sleep(POLL_MS);
    this.signal("SIGKILL");
    await this.exited;
  }

  /** Leaves alone whatever the command left running. */
  disown(): void {
    this.watchdog.stdin?.end("\n");
  }
}
