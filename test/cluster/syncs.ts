import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { findStrace } from "../bench/peers/install.ts";

interface SystemCall {
  name: string;
  /** The file's path, or the kind of socket. */
  target: string;
  text: string;
  start: number;
  end: number;
}

/** A command prefix that records writes and syncs. Syncs are held up, so an early answer shows. */
export async function traced(log: string) {
  return [
    ...(await findStrace()),
    ...["-D", "-ff", "--seccomp-bpf", "-ttt", "-T", "-y", "-s", "100000", "-o", log],
    ...["-e", "trace=write,writev,pwrite64,fsync,fdatasync", "-e", "signal=none"],
    ...["-e", "inject=fsync,fdatasync:delay_enter=10000"],
  ];
}

export function callsIn(log: string): SystemCall[] {
  const files = readdirSync(dirname(log)).filter((name) => name.startsWith(`${basename(log)}.`));
  return files
    .flatMap((name) => readFileSync(join(dirname(log), name), "utf8").split("\n"))
    .flatMap((line) => {
      const match = /^([\d.]+) (\w+)\(\d+<([^>]+)>(.*)\) += \d+.* <([\d.]+)>$/.exec(line);
      if (!match) return [];
      const [, at, name, target, text, took] = match;
      return [{ name, target, text, start: +at, end: +at + +took }];
    })
    .sort((a, b) => a.start - b.start);
}

/** When `marker` first left through a socket, in a write that also has `sign`. */
export function answeredAt(calls: SystemCall[], marker: string, sign: string) {
  const isAnswer = ({ target, text }: SystemCall) =>
    target.startsWith("socket:") && text.includes(marker) && text.includes(sign);
  return calls.find(isAnswer)?.start;
}

/** When a sync first ended that began after `marker` was written to its file. */
export function syncedAt(calls: SystemCall[], marker: string) {
  const writes = calls.filter(({ target, text }) => target[0] === "/" && text.includes(marker));
  const covers = ({ name, target, start }: SystemCall) =>
    name.endsWith("sync") && writes.some((write) => write.target === target && write.end <= start);
  return Math.min(...calls.filter(covers).map(({ end }) => end));
}
