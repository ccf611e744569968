import { chmodSync, closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { type Lock, tryLock } from "../packages/system/lock.ts";

export const DATABASE_FILE = "bus.db";
export const LOCK_FILE = "server.lock";

/** Takes the right to serve `home`, which is created if need be. Undefined when another has it. */
export function lockHome(home: string): Lock | undefined {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  chmodSync(home, 0o700);
  return tryLock(join(home, LOCK_FILE));
}

/** For the holder of the home's lock. */
export function openHomeDatabase(home: string): Database.Database {
  const file = join(home, DATABASE_FILE);
  // SQLite would make it readable by all, and it holds the relay's token.
  closeSync(openSync(file, "a", 0o600));
  const db = new Database(file);
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  // On macOS a plain fsync stops at the drive's cache.
  db.pragma("fullfsync = ON");
  return db;
}
