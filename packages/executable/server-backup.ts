import { resolve } from "node:path";
import { backUpHome, readBackupMark, restoreHome } from "../../local-server/backup/files.ts";
import { lockHome } from "../../local-server/home.ts";
import { stopServer } from "../client/home-connection.ts";
import { BusError } from "../core/errors.ts";
import { timestamp } from "../core/text.ts";
import { pause, systemClock } from "../system/clock.ts";
import type { Lock } from "../system/lock.ts";
import { busHome } from "../system/paths.ts";
import { backupTarget } from "./backup-target.ts";
import type { CommandContext } from "./command.ts";

const TRIES = 200;
const RETRY_MS = 50;

export async function backup(input: { file: string }, { print }: CommandContext): Promise<void> {
  const home = busHome();
  const file = backupTarget(input.file, readBackupMark);
  const made = timestamp(backUpHome(home, file));
  await print({ file, made }, [
    `backed up ${home} to ${file}`,
    "  Keep it private: it holds every message, and this server's token for the relay.",
  ]);
}

export async function restore(input: { file: string }, { print }: CommandContext): Promise<void> {
  const home = busHome();
  const file = resolve(input.file);
  const made = timestamp(readBackupMark(file).madeAt);
  const lock = await takeOver(home);
  let kept: string | null;
  try {
    kept = restoreHome(home, file);
  } finally {
    lock.release();
  }
  await print({ home, made, kept }, [
    `restored ${home} from the backup of ${made}`,
    "  Every claim and API key has ended, and each thread is told.",
    "  Event ids since then will be used again, so reset any --after that a program has kept.",
    ...(kept === null ? [] : [`  The database that it replaced is ${kept}`]),
  ]);
}

/** Any call may start another server, so one stop is not always enough. */
async function takeOver(home: string): Promise<Lock> {
  for (let tries = 0; tries < TRIES; tries++) {
    const lock = lockHome(home);
    if (lock) return lock;
    if (!(await stopServer(home))) await pause(systemClock, RETRY_MS);
  }
  throw new BusError("conflict", `a server keeps running on ${home}. Stop what starts it`);
}
