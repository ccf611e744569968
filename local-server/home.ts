import { chmodSync, closeSync, mkdirSync, openSync, statSync, watch } from "node:fs";
import { join } from "node:path";
import type { Cancel } from "../packages/system/clock.ts";
import { type Lock, tryLock } from "../packages/system/lock.ts";
import { type Database, openDatabase } from "../packages/system/sqlite.ts";

export const DATABASE_FILE = "bus.db";
const LOCK_FILE = "server.lock";

/** Takes the right to serve `home`, which is created if need be. Undefined when another has it. */
export function lockHome(home: string): Lock | undefined {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  chmodSync(home, 0o700);
  return tryLock(join(home, LOCK_FILE));
}

/**
 * Calls `lost` if the home is deleted. Its lock then keeps nobody out, and its server would keep
 * its name at the relay, out of anyone's reach.
 */
export function watchHome(home: string, lost: () => void): Cancel {
  const lockFile = join(home, LOCK_FILE);
  const { ino } = statSync(lockFile);
  const check = (): void => {
    if (statSync(lockFile, { throwIfNoEntry: false })?.ino !== ino) lost();
  };
  const watcher = watch(lockFile, check).on("error", check);
  return (): void => watcher.close();
}

/** For the holder of the home's lock. */
export function openHomeDatabase(home: string): Database {
  const file = join(home, DATABASE_FILE);
  // SQLite would make it readable by all, and it holds the relay's token.
  closeSync(openSync(file, "a", 0o600));
  const db = openDatabase(file);
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  // On macOS a plain fsync stops at the drive's cache.
  db.pragma("fullfsync = ON");
  return db;
}
