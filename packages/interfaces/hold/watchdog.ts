import { type ChildProcess, spawn } from "node:child_process";
import { BusError, SECOND } from "../../base/core/index.ts";
import { ignore } from "../../base/system/index.ts";

/**
 * Takes a session's id, a delay and a grace. Its stdin ends when we die, and then nobody renews.
 * Programs such as `timeout` make a process group of their own, which Linux lets us find.
 */
const SCRIPT = String.raw`
  session=$1 delay=$2 grace=$3
  signal() {
    found=$(cat /proc/[0-9]*/stat | sed -n "s/.*) [^Z] [0-9]* \([0-9]*\) $session .*/-\1/p" | sort -u)
    [ -n "$found" ] || { [ ! -d /proc/self ] && kill -0 "-$session" && found=-$session; }
    [ -n "$found" ] && { kill "-$1" $found; true; }
  }
  stop() {
    { sleep "$grace"; kill -KILL "-$session"; signal KILL; kill -KILL 0; } &
    signal TERM
    signal CONT
    while signal 0; do sleep 0.05; done
    kill -KILL "-$session" 0
  }
  { sleep "$delay"; stop; } &
  read _; stop`;

/**
 * Stops a session's processes with SIGTERM after `delayMs` and SIGKILL `graceMs` later, or as soon as
 * this process dies. It is a shell in a session of its own, so it runs while we are blocked or stopped.
 */
export function startWatchdog(session: number, delayMs: number, graceMs: number): ChildProcess {
  const seconds = [delayMs, graceMs].map((ms) => (Math.max(0, ms) / SECOND).toFixed(3));
  const shell = spawn("/bin/sh", ["-c", SCRIPT, "watchdog", String(session), ...seconds], {
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  }).on("error", ignore);
  if (shell.pid) return shell;
  throw new BusError("internal", "cannot start /bin/sh to watch the command");
}
