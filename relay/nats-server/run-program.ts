import { execFile } from "node:child_process";
import { systemCodeOf } from "../../packages/base/core/errors.ts";

export interface RunOptions {
  cwd?: string;
  timeoutMs?: number;
}

/** Resolves to a program's output, or rejects with the end of its complaint. */
export function runProgram(
  program: string,
  args: string[],
  options: RunOptions = {},
): Promise<string> {
  const { cwd, timeoutMs = 300_000 } = options;
  return new Promise((resolve, reject) => {
    execFile(
      program,
      args,
      { cwd, timeout: timeoutMs, maxBuffer: 2 ** 26 },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        if (systemCodeOf(error) === "ENOENT") return reject(new Error(`${program} was not found`));
        const complaint = stderr.trim().split("\n").slice(-3).join(" ");
        const why = error.killed ? "it took too long" : complaint || (error.signal ?? error.code);
        reject(new Error(`${program} failed: ${why}`));
      },
    );
  });
}
