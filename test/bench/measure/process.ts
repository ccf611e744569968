import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { Sample, Side } from "../frame/suite.ts";
import { median } from "./statistics.ts";
import { latency } from "./timing.ts";

interface ProcessOptions {
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string;
  exitCode?: number;
  /** Checks the output, or tidies up. It is not timed. */
  after?(stdout: string): unknown;
}

/** From spawn to exit, in ms. */
export function wholeProcess(
  name: string,
  argv: () => string[],
  options: ProcessOptions = {},
): Side {
  // Loading extra certificates adds the same long wait to both sides, which flatters the ratio.
  const env = { ...process.env, ...options.env, NODE_EXTRA_CA_CERTS: undefined };
  const run = async (): Promise<string> => {
    const [command = "", ...args] = argv();
    const child = spawn(command, args, { env, cwd: options.cwd, timeout: 30_000 });
    // A program may exit without reading its input; its exit code decides.
    child.stdin.on("error", () => {}).end(options.input);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    if (code !== (options.exitCode ?? 0)) throw new Error(`exit code ${code}: ${stderr}${stdout}`);
    return stdout;
  };
  return latency(name, run, options.after);
}

const TIMES_ITSELF = `input=$(cat); end=$((\${EPOCHREALTIME/.} + $0 * 1000))
while start=\${EPOCHREALTIME/.}; ((start < end)); do
  "$@" <<<"$input" >&2 || exit
  echo $((\${EPOCHREALTIME/.} - start))
done`;

/**
 * The same, for a program that prints nothing, started by a small bash. Forking this large process takes
 * over a millisecond, which is more than a shell runs for.
 */
export function shortProcess(name: string, argv: string[], options: ProcessOptions = {}): Side {
  const env = { ...process.env, ...options.env, NODE_EXTRA_CA_CERTS: undefined, LC_NUMERIC: "C" };
  const { cwd, input = "" } = options;
  const measure = async (ms: number): Promise<Sample> => {
    const args = ["--norc", "-c", TIMES_ITSELF, String(Math.ceil(ms)), ...argv];
    const { status, stdout, stderr } = spawnSync("bash", args, { env, cwd, input });
    if (status !== 0 || stderr.length > 0) throw new Error(`exit code ${status}: ${stderr}`);
    return { value: median(String(stdout).trim().split("\n").map(Number)) / 1000 };
  };
  return { name, measure };
}

export function bareNode(): Side {
  return wholeProcess("node -e 0", () => [process.execPath, "-e", "0"]);
}
