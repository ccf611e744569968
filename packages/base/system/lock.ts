import { systemCodeOf } from "../core/errors.ts";
import { openDatabase } from "./sqlite.ts";

export interface Lock {
  release(): void;
}

/**
 * Takes an exclusive lock on `file`, or returns undefined when it is taken. Node has no `flock`,
 * so SQLite takes it: the kernel frees such a lock when its process dies, however it dies.
 */
export function tryLock(file: string): Lock | undefined {
  const db = openDatabase(file, { timeout: 0 });
  try {
    db.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { release: (): void => void db.close() };
  } catch (error) {
    db.close();
    if (systemCodeOf(error) === "SQLITE_BUSY") return undefined;
    throw error;
  }
}
