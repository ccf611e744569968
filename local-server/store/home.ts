import { chmodSync, closeSync, mkdirSync, openSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import { attempt, SECOND } from "../../packages/base/core/index.ts";
import {
  type Database,
  isDiskFull,
  type Lock,
  openDatabase,
  tryLock,
} from "../../packages/base/sqlite/index.ts";

export const DATABASE_FILE = "bus.db";
export const LOCK_FILE = "server.lock";
const ROOM_BYTES = 1024 * 1024;

/** Takes the right to serve `home`, which is created if need be. Undefined when another has it. */
export function lockHome(home: string): Lock | undefined {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  chmodSync(home, 0o700);
  return tryLock(join(home, LOCK_FILE));
}

/** For the holder of the home's lock. */
export function openHomeDatabase(home: string): Database {
  const file = join(home, DATABASE_FILE);
  // SQLite would make it readable by all, and it holds the relay's token.
  closeSync(openSync(file, "a", 0o600));
  try {
    return openInWalMode(file, "NORMAL");
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    // The WAL's index then lives in memory, and needs no room.
    const db = openInWalMode(file, "EXCLUSIVE");
    shareOnceThereIsRoom(db);
    return db;
  }
}

function openInWalMode(file: string, locking: "NORMAL" | "EXCLUSIVE"): Database {
  const db = openDatabase(file);
  try {
    db.pragma(`locking_mode = ${locking}`);
    // This lets `server prune` shrink the file in steps. It can be chosen only while that is empty.
    if (statSync(file).size === 0) db.pragma("auto_vacuum = INCREMENTAL");
    db.pragma("journal_mode = WAL");
    db.pragma("synchronous = FULL");
    // On macOS a plain fsync stops at the drive's cache.
    db.pragma("fullfsync = ON");
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** An exclusive lock shuts out `server backup`, and can be given up only outside WAL mode. */
function shareOnceThereIsRoom(db: Database): void {
  const share = (): void => {
    const { bavail, bsize } = statfsSync(db.name);
    if (db.inTransaction || bavail * bsize < ROOM_BYTES) return;
    db.exec(`PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL;
      PRAGMA journal_mode = WAL; PRAGMA user_version`);
    clearInterval(timer);
  };
  const timer = setInterval(
    () => (db.open ? attempt(share) : clearInterval(timer)),
    SECOND,
  ).unref();
}
