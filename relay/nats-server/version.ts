import { runProgram } from "./run-program.ts";

/** Earlier servers can lose an overwritten key in a power cut, even when they sync every write. */
export const OLDEST_EMBEDDED = "2.15.0";

const VERSION = /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(-[^+]+)?(?:\+.*)?$/;

/** A pre-release comes before its release, and what is no version reaches no floor. */
export function isAtLeast(version: string, floor: string): boolean {
  const have = rank(version);
  const need = rank(floor);
  if (!have || !need) return false;
  const differences = have.map((part, index) => part - (need[index] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) >= 0;
}

function rank(version: string): number[] | undefined {
  const match = VERSION.exec(version);
  if (!match) return undefined;
  const [, major, minor = 0, patch = 0, preRelease] = match;
  return [major, minor, patch, preRelease ? 0 : 1].map(Number);
}

/** Rejects, with the reason, unless `program` runs here and is a recent enough nats-server. */
export async function requireUsable(program: string): Promise<void> {
  const answer = await runProgram(program, ["--version"], { timeoutMs: 30_000 });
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
