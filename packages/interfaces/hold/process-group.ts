import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { Writable } from "node:stream";
import { ignore } from "../../base/system/deferred.ts";
import { signalGroup, Watchdog } from "./watchdog.ts";

/** Becomes the command once it reads a line, so the command never runs without a watchdog. */
const GATE = 'read _ <&3 && exec "$@" 3<&-';

/** The exit code that a shell gives a command which `signal` ended. */
export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** A command, with everything that it starts. It begins to run when it is given a deadline. */
export class ProcessGroup {
  /** The command's exit code. */
  readonly exited: Promise<number>;
  private readonly leader: ChildProcess;
  private watchdog: Watchdog | undefined;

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
    const earlier = this.watchdog;
    this.watchdog = new Watchdog(pid, delayMs, graceMs);
    if (earlier) earlier.dismiss();
    else if (stdio[3] instanceof Writable && !this.isOverdue()) stdio[3].end("\n");
  }

  diedOfSignal(): boolean {
    return this.leader.signalCode !== null;
  }

  isOverdue(): boolean {
    return this.watchdog?.isDue() ?? false;
  }

  /** Returns whether any process was there to get it. */
  signal(signal: NodeJS.Signals | 0): boolean {
    return signalGroup(this.leader.pid, signal);
  }

  /** Brings the deadline forward to now, and resolves once everything has gone. */
  async stop(graceMs: number): Promise<void> {
    try {
      this.stopAfter(0, graceMs);
      await this.watchdog?.done;
    } finally {
      this.signal("SIGKILL");
      await this.exited;
    }
  }

  /** Leaves alone whatever the command left running. */
  disown(): void {
    this.leader.stdio[3]?.destroy();
    this.watchdog?.dismiss();
  }
}
