import { statfsSync } from "node:fs";
import { attempt, BusError, messageOf } from "../../packages/base/core/index.ts";
import type { Database } from "../../packages/base/sqlite/index.ts";
import type { Store } from "../store/index.ts";
import type { PruneSteps } from "./old-rows.ts";

const INCREMENTAL = 2;
const PAGES_PER_STEP = 256;
/** The fraction of a file that must be free before all of it is written anew, which holds up other calls. */
const WORTH_A_REWRITE = 0.1;

function read(db: Database, pragma: string): number {
  return Number(db.pragma(pragma, { simple: true }));
}

export function databaseBytes(store: Store): number {
  return store.betweenCommits((db) => read(db, "page_count") * read(db, "page_size"));
}

/**
 * Lets the next commits reuse the write-ahead log. SQLite sees to that only after a commit, and on a
 * full disk the commit would first take the room that this needs.
 */
export function makeRoom(store: Store): void {
  store.betweenCommits((db) => attempt(() => db.pragma("wal_checkpoint(PASSIVE)")));
}

/** Gives the database's free pages back to the file system. */
export function* shrink(store: Store): PruneSteps {
  const free = (): number => store.betweenCommits(pagesToRelease);
  try {
    // Calls free pages too, so this stops at the number that it found.
    for (let left = free(); left > 0; left = Math.min(left - PAGES_PER_STEP, free())) {
      store.betweenCommits(release);
      yield 0;
    }
    store.betweenCommits(emptyLog);
  } catch (error) {
    if (error instanceof BusError) throw error;
    attempt(() => store.betweenCommits(emptyLog));
    throw new BusError(
      "internal",
      `what was old is deleted, but the file could not shrink (${messageOf(error)}). Free some space, and run this again`,
    );
  }
}

function pagesToRelease(db: Database): number {
  const free = read(db, "freelist_count");
  const isWorthIt =
    read(db, "auto_vacuum") === INCREMENTAL || free >= read(db, "page_count") * WORTH_A_REWRITE;
  return isWorthIt ? free : 0;
}

function release(db: Database): void {
  if (read(db, "auto_vacuum") !== INCREMENTAL) rewrite(db);
  else db.exec(`PRAGMA incremental_vacuum(${PAGES_PER_STEP})`);
}

/** A file from 0.1.0 can shrink only by being written anew. That makes it one which shrinks in steps. */
function rewrite(db: Database): void {
  emptyLog(db);
  // One copy is temporary, and one goes through the write-ahead log.
  const needed = 2 * (read(db, "page_count") - read(db, "freelist_count")) * read(db, "page_size");
  const disk = attempt(() => statfsSync(db.name));
  if (disk && disk.bavail * disk.bsize < needed) {
    throw new Error(`writing it anew takes ${Math.ceil(needed / 1e6)} MB of room`);
  }
  db.exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
}

/** It does not wait for a reader, such as a backup. A later checkpoint then shortens the file. */
function emptyLog(db: Database): void {
  const patienceMs = read(db, "busy_timeout");
  db.pragma("busy_timeout = 0");
  try {
    db.pragma("wal_checkpoint(TRUNCATE)");
  } finally {
    db.pragma(`busy_timeout = ${patienceMs}`);
  }
}
