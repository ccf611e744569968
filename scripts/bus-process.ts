import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Printed } from "../packages/base/protocol/socket.ts";

export const BUILT_BUS = fileURLToPath(new URL("../dist/bus.cjs", import.meta.url));

export interface Place {
  /** The `bus` executable. */
  bus: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export function runBus({ bus, cwd, env }: Place, args: string[]): Promise<Printed> {
  return new Promise((resolve) => {
    const child = execFile(bus, args, { cwd, env }, (error, stdout, stderr) => {
      resolve({
        exitCode: child.exitCode ?? 1,
        stdout,
        stderr: stderr || (child.pid ? "" : `${error}\n`),
      });
    });
  });
}

export interface Service {
  /** What it printed once it was ready. */
  greeting: string;
  exited: Promise<unknown>;
  stop(): Promise<unknown>;
}

/** Starts a verb that runs in the foreground. Its explanations are shown, but not its routine log. */
export async function startBus(
  { bus, cwd, env }: Place,
  args: string[],
  signal?: AbortSignal,
): Promise<Service> {
  const child: ChildProcess = spawn(bus, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
  signal?.addEventListener("abort", () => child.kill());
  child.stderr?.on("data", (text) =>
    process.stderr.write(String(text).replace(/^\{"level":"info".*\n/gm, "")),
  );
  const exited = once(child, "close");
  const greeting = await new Promise<string>((resolve, reject) => {
    child.stdout?.once("data", (text) => resolve(String(text).trim()));
    exited.then(() => reject(new Error(`bus ${args.slice(0, 2).join(" ")} did not start`)), reject);
  });
  const stop = (): Promise<unknown> => {
    if (!child.killed) child.kill();
    return exited;
  };
  return { greeting, exited, stop };
}
