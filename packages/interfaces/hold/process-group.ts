import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { Writable } from "node:stream";
import { attempt } from "../../base/core/index.ts";
import { ignore } from "../../base/system/index.ts";
import { startWatchdog } from "./watchdog.ts";

/** Becomes the command once it reads a line, so the command never runs without a watchdog. */
const GATE = 'read _ <&3 && exec "$@" 3<&-';

/** The exit code that a shell gives a command which `signal` ended. */
export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** How a shell exits when the program that it ran was killed. Git exits 129 for bad usage. */
const KILLED_CODES = (["SIGINT", "SIGKILL", "SIGTERM"] as const).map(exitCodeOf);

/** Returns whether any process was there to get it. */
function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): boolean {
  return pid !== undefined && (attempt(() => process.kill(-pid, signal)) ?? false);
}

/** A command, with everything that it starts. It begins to run when it is given a deadline. */
export class ProcessGroup {
  /** The command's exit code. */
  readonly exited: Promise<number>;
  private readonly leader: ChildProcess;
  /** Undefined before the first deadline, and once the watchdog has exited. */
  private watchdog: ChildProcess | undefined;
  private dueAt = Number.POSITIVE_INFINITY;

  constructor(command: string[], env: NodeJS.ProcessEnv) {
    // Node sets this up when a socket first closes, which makes the pipe that we share with the
    // command non-blocking. Done now, the command's start undoes that.
    void process.stderr;
    // Where sh is dash, it drops exported functions, and variables with names like INPUT_API-KEY.
    const shell = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
    this.leader = spawn(shell, ["-c", GATE, "bus", ...command], {
      argv0: "sh",
      env,
      stdio: ["inherit", "inherit", "inherit", "pipe"],
      detached: true,
    });
    this.leader.stdio[3]?.on("error", ignore);
    this.exited = new Promise((resolve, reject) => {
      this.leader.on("error", reject);
      this.leader.on("exit", (code, signal) => resolve(signal ? exitCodeOf(signal) : (code ?? 1)));
    });
  }

  /** Sets the deadline, unless it has come: SIGTERM after `delayMs`, and SIGKILL `graceMs` later. */
  stopAfter(delayMs: number, graceMs: number): void {
    const { pid, stdio } = this.leader;
    if (pid === undefined || this.isOverdue()) return;
    const [replaced, dueAt] = [this.watchdog, performance.now() + delayMs];
    const watchdog = startWatchdog(pid, delayMs, graceMs).on("exit", () => {
      if (this.watchdog === watchdog) this.watchdog = undefined;
    });
    const isFirst = this.dueAt === Number.POSITIVE_INFINITY;
    [this.watchdog, this.dueAt] = [watchdog, dueAt];
    if (replaced) signalGroup(replaced, "SIGKILL");
    if (isFirst && stdio[3] instanceof Writable && !this.isOverdue()) stdio[3].end("\n");
  }

  diedOfSignal(): boolean {
    return this.leader.signalCode !== null;
  }

  /** Also if it was told to stop, and then exited by itself. */
  wasKilled(): boolean {
    const { exitCode } = this.leader;
    return this.diedOfSignal() || this.isOverdue() || KILLED_CODES.includes(exitCode ?? 0);
  }

  isOverdue(): boolean {
    return performance.now() >= this.dueAt;
  }

  /** Returns whether any process was there to get it. */
  signal(signal: NodeJS.Signals): boolean {
    return signalGroup(this.leader, signal);
  }

  /** Brings the deadline forward to now, and resolves once everything has gone. */
  async stop(graceMs: number): Promise<void> {
    try {
      this.stopAfter(0, graceMs);
      if (this.watchdog) await once(this.watchdog, "exit");
    } finally {
      this.signal("SIGKILL");
      await this.exited;
    }
  }

  /** Leaves alone whatever the command left running. */
  disown(): void {
    this.leader.stdio[3]?.destroy();
    if (this.watchdog) signalGroup(this.watchdog, "SIGKILL");
  }
}
