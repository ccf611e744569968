import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { Side } from "../frame/suite.ts";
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

export function bareNode(): Side {
  return wholeProcess("node -e 0", () => [process.execPath, "-e", "0"]);
}
