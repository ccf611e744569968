import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Bench } from "../frame/bench.ts";

/**
 * A command prefix that adds 2 ms to every disk sync of a program and of its children. With
 * `--seccomp-bpf` no other system call is slowed. With `-D` the program keeps the spawned process
 * id, so signals reach it, and strace ends when it does.
 */
export const SLOW_SYNC = [
  ...["strace", "-D", "-f", "--seccomp-bpf", "-qq", "-o", "/dev/null", "-e", "signal=none"],
  ...["-e", "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:delay_exit=2000"],
];

export interface Disk {
  slowSync?: boolean;
}

export function onDisk({ slowSync }: Disk, argv: string[]): string[] {
  return slowSync ? [...SLOW_SYNC, ...argv] : argv;
}

/** `program` behind the prefix, for a setting that takes one path, such as `BUS_NATS_SERVER`. */
export function slowSyncExecutable(bench: Bench, program: string): string {
  const words = [...SLOW_SYNC, program].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  const script = join(bench.directory(), "slow-sync");
  writeFileSync(script, `#!/bin/sh\nexec ${words.join(" ")} "$@"\n`, { mode: 0o700 });
  return script;
}
