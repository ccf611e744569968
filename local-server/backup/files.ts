import { existsSync, linkSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { attempt, BusError, messageOf, systemCodeOf } from "../../packages/base/core/index.ts";
import { STREAMS } from "../../packages/base/protocol/index.ts";
import { type Database, isDiskFull, openDatabase } from "../../packages/base/sqlite/index.ts";
import { fillDurably, ignore, systemClock } from "../../packages/base/system/index.ts";
import { readLastNumbers, readSharedProjects } from "../board/index.ts";
import { LAST_TOKEN } from "../claims/index.ts";
import { lastDeadLetter, StreamTable } from "../events/index.ts";
import { HOME_ID, readSecrets } from "../link/index.ts";
import { highestNumber } from "../messages/index.ts";
import { DATABASE_FILE, inspectDatabase, migrate, Store } from "../store/index.ts";
import { webhookIds } from "../webhooks/index.ts";
import { BACKUP_MARK, type BackupMark, backupMark, lastKnown } from "./settle.ts";

/** Copies the database as of one commit, whether or not a server is using it. Returns when. */
export function backUpHome(home: string, file: string): number {
  const source = join(home, DATABASE_FILE);
  if (!existsSync(source)) {
    throw new BusError("not_found", `${home} has no database. Name the home with BUS_HOME`);
  }
  const madeAt = Date.now();
  fillDurably(file, (draft) => copyMarked(source, draft, { madeAt }));
  return madeAt;
}

export function readBackupMark(file: string): BackupMark {
  const mark = inspectDatabase(file, (store) =>
    attempt(() => store.readMeta(BACKUP_MARK, backupMark)),
  );
  if (mark) return mark;
  throw new BusError("invalid", `${file} is not a file from \`bus server backup\``);
}

/**
 * For the holder of the home's lock. Returns where the old database was kept, if there was one.
 * The new one is written beside it and takes its place in one rename, so a failure changes nothing.
 */
export function restoreHome(home: string, file: string): string | null {
  const { madeAt } = readBackupMark(file);
  const target = join(home, DATABASE_FILE);
  const kept = existsSync(target) ? join(home, `replaced-${Date.now()}.db`) : null;
  try {
    const replaced = kept === null ? undefined : closeDown(target);
    fillDurably(target, (draft) => {
      copyMarked(file, draft, { madeAt, replaced });
      if (kept !== null) for (const [from, to] of filesOf(target, kept)) linkSync(from, to);
      // The old write-ahead log must never meet the new file.
      for (const suffix of ["-wal", "-shm"]) rmSync(target + suffix, { force: true });
    });
    return kept;
  } catch (error) {
    if (kept === null) rmSync(target, { force: true });
    else putBack(kept, target);
    throw new BusError(
      "internal",
      `${home} was not restored, and is as it was: ${messageOf(error)}`,
    );
  }
}

/**
 * Folds in what a crash left in the write-ahead log, so that the database is whole in one file.
 * Returns what it knows, unless it is damaged or too new to read.
 */
function closeDown(file: string): BackupMark["replaced"] {
  const db = openDatabase(file);
  try {
    const isBusy = db.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    if (isBusy) throw new Error(`another program is reading ${file}`);
    return lastKnownOf(db);
  } catch (error) {
    if (!/^SQLITE_(?:CORRUPT|NOTADB)/.test(String(systemCodeOf(error)))) throw error;
    return undefined;
  } finally {
    db.close();
  }
}

function lastKnownOf(db: Database): BackupMark["replaced"] {
  try {
    if (db.pragma("quick_check(1)", { simple: true }) !== "ok") return undefined;
    // A file of an older format is read through a migration, which is never committed.
    db.exec("BEGIN");
    migrate(db);
    const store = new Store(db, systemClock, ignore);
    // A backup that was put in place and never served knows less than the database before it.
    const before = store.readMeta(BACKUP_MARK, backupMark.nullable())?.replaced;
    if (before) return before;
    return lastKnown.parse({
      token: store.readMeta(LAST_TOKEN, z.number()) ?? 0,
      seq: highestNumber(store, "seq"),
      heads: Object.fromEntries(STREAMS.map((name) => [name, new StreamTable(store, name).head])),
      tasks: readLastNumbers(store),
      shared: readSharedProjects(store),
      deadLetter: lastDeadLetter(store),
      secrets: readSecrets(store),
      webhooks: webhookIds(store),
      threads: store.all("SELECT name, state, hosted FROM threads"),
    });
  } catch (error) {
    if (isDiskFull(error)) throw error;
    return undefined;
  }
}

function putBack(kept: string, target: string): void {
  for (const [from, to] of filesOf(kept, target)) {
    // Between two names of one file, a rename does nothing.
    if (statSync(from).ino === statSync(to, { throwIfNoEntry: false })?.ino) rmSync(from);
    else renameSync(from, to);
  }
}

/** Those files of the database `from` that exist, each with its name in the database `to`. */
function filesOf(from: string, to: string): [string, string][] {
  return ["", "-wal"]
    .filter((suffix) => existsSync(from + suffix))
    .map((suffix) => [from + suffix, to + suffix]);
}

function copyMarked(source: string, target: string, mark: BackupMark): void {
  inspectDatabase(source, (_store, db) => {
    try {
      db.prepare("VACUUM INTO ?").run(target);
    } catch (error) {
      throw new BusError("internal", `cannot write in ${dirname(target)}: ${messageOf(error)}`);
    }
  });
  const copy = openDatabase(target);
  try {
    copy.prepare("REPLACE INTO meta VALUES (?, ?)").run(BACKUP_MARK, JSON.stringify(mark));
    // To the relay the copy is another home, which has the name only if it replaces the one that did.
    copy.prepare("DELETE FROM meta WHERE key = ?").run(HOME_ID);
  } finally {
    copy.close();
  }
}
