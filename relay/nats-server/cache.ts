import { mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BusError, messageOf } from "../../packages/base/core/index.ts";
import { type Lock, tryLock } from "../../packages/base/sqlite/index.ts";
import { isUsable, OLDEST_EMBEDDED, requireUsable } from "./program.ts";

const LONGEST_WAIT_MS = 15 * 60_000;

export type ReportProgress = (line: string) => void;

export interface Source {
  name: string;
  /** Unpacks a verified nats-server somewhere in the empty directory `scratch`, and says where. */
  fetch(scratch: string, progress: ReportProgress): Promise<string>;
}

/** The nats-server kept in `cache`, fetched from the first source that works if it is missing. */
export async function cachedOrFetched(
  cache: string,
  sources: Source[],
  progress: ReportProgress,
): Promise<string> {
  // Machines of different kinds may share a home directory.
  const directory = join(cache, `${process.platform}-${process.arch}`);
  const program = join(directory, "nats-server");
  if (await isUsable(program)) return program;
  let lock: Lock | undefined;
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    lock = await takeTurn(join(directory, "fetch.lock"), progress);
    if (!(await isUsable(program))) await install(program, sources, progress);
    return program;
  } catch (error) {
    const remedy = `Install nats-server ${OLDEST_EMBEDDED} or later on PATH, or set BUS_NATS_SERVER to one`;
    throw new BusError("unavailable", `cannot fetch nats-server (${messageOf(error)}). ${remedy}`);
  } finally {
    lock?.release();
  }
}

async function takeTurn(file: string, progress: ReportProgress): Promise<Lock> {
  const patience = AbortSignal.timeout(LONGEST_WAIT_MS);
  let lock = tryLock(file);
  if (!lock) progress("waiting for another process that is fetching nats-server");
  while (!lock) {
    if (patience.aborted) throw new Error(`another process still holds ${file}`);
    await sleep(100);
    lock = tryLock(file);
  }
  return lock;
}

async function install(
  program: string,
  sources: Source[],
  progress: ReportProgress,
): Promise<void> {
  // Always the same place, so what an interrupted fetch left behind goes with the next one.
  const scratch = `${program}.partial`;
  mkdirSync(scratch, { recursive: true });
  const failures: string[] = [];
  try {
    for (const source of sources) {
      progress(`fetching nats-server from ${source.name}`);
      try {
        const fetched = await source.fetch(mkdtempSync(join(scratch, "try-")), progress);
        await requireUsable(fetched);
        renameSync(fetched, program);
        return progress(`saved as ${program}`);
      } catch (error) {
        failures.push(`${source.name}: ${messageOf(error)}`);
      }
    }
    throw new Error(failures.join("; "));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
