import { execFile } from "node:child_process";
import { systemCodeOf } from "../../packages/base/core/index.ts";

/** Earlier servers can lose an overwritten key in a power cut, even when they sync every write. */
export const OLDEST_EMBEDDED = "2.15.0";

/** A pre-release comes before its release. For a text that is no version it is false. */
export function isAtLeast(version: string, floor: string): boolean {
  const [, numbers = "", preRelease] = /^v?(\d[\d.]*)(-)?/.exec(version) ?? [];
  const order = numbers.localeCompare(floor, "en", { numeric: true });
  return order > 0 || (order === 0 && !preRelease);
}

/** Rejects, with the reason, unless `program` runs here and is a recent enough nats-server. */
export async function requireUsable(program: string): Promise<void> {
  const answer = await runProgram(program, ["--version"], { timeout: 30_000 });
  const version = /^nats-server: v(\S+)/m.exec(answer)?.[1];
  if (!version) throw new Error(`${program} is not a nats-server`);
  if (isAtLeast(version, OLDEST_EMBEDDED)) return;
  throw new Error(`${program} is version ${version}, which can lose acknowledged writes`);
}

export function isUsable(program: string): Promise<boolean> {
  return requireUsable(program).then(
    () => true,
    () => false,
  );
}

/** Resolves to a program's output, or rejects with the end of its complaint. */
export function runProgram(
  program: string,
  args: string[],
  options: { cwd?: string; timeout?: number } = {},
): Promise<string> {
  const settings = { timeout: 300_000, maxBuffer: 2 ** 26, ...options };
  return new Promise((resolve, reject) => {
    execFile(program, args, settings, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (systemCodeOf(error) === "ENOENT") return reject(new Error(`${program} was not found`));
      const complaint = stderr.trim().split("\n").slice(-3).join(" ");
      const why = error.killed ? "it took too long" : complaint || (error.signal ?? error.code);
      reject(new Error(`${program} failed: ${why}`));
    });
  });
}
