import { chmodSync, closeSync, mkdirSync, openSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import { attempt, BusError, messageOf, SECOND } from "../../packages/base/core/index.ts";
import {
  type Database,
  isDiskFull,
  type Lock,
  openDatabase,
  tryLock,
} from "../../packages/base/sqlite/index.ts";
import { ignore, systemClock } from "../../packages/base/system/index.ts";
import { knownFormatOf } from "./migrations.ts";
import { Store } from "./store.ts";

export const DATABASE_FILE = "bus.db";
export const LOCK_FILE = "server.lock";
const ROOM_BYTES = 1024 * 1024;
/** A migration makes the write-ahead log as long as the database. It is then cut back to this. */
const KEPT_LOG_BYTES = 64 * 1024 * 1024;

/** Takes the right to serve `home`, which is created if need be. Undefined when another has it. */
export function lockHome(home: string): Lock | undefined {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  chmodSync(home, 0o700);
  return tryLock(join(home, LOCK_FILE));
}

/** Reads a database that a server may be using. Refuses one that is damaged, or too new. */
export function inspectDatabase<T>(file: string, read: (store: Store, db: Database) => T): T {
  let db: Database | undefined;
  try {
    db = openDatabase(file, { readonly: true });
    knownFormatOf(db);
    const verdict = db.pragma("quick_check(1)", { simple: true });
    if (verdict !== "ok") throw new Error(`it is damaged: ${verdict}`);
    return read(new Store(db, systemClock, ignore), db);
  } catch (error) {
    if (error instanceof BusError) throw error;
    throw new BusError("invalid", `cannot read ${file}: ${messageOf(error)}`);
  } finally {
    db?.close();
  }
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
    db.pragma(`journal_size_limit = ${KEPT_LOG_BYTES}`);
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
