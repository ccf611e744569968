import { existsSync, linkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { attempt, BusError } from "../../packages/core/errors.ts";
import { STREAMS } from "../../packages/protocol/envelope.ts";
import { fillDurably } from "../../packages/system/files.ts";
import { openDatabase } from "../../packages/system/sqlite.ts";
import { Projects } from "../board/projects.ts";
import { LAST_TOKEN } from "../claims/local-claims.ts";
import { Chunks } from "../events/chunks.ts";
import { DATABASE_FILE } from "../home.ts";
import { highestNumber } from "../messages/mailbox.ts";
import { HOME_ID } from "../shared/position.ts";
import { inspectDatabase } from "../store/inspect.ts";
import type { Store } from "../store/store.ts";
import { BACKUP_MARK, type BackupMark, backupMark, type LastKnown, lastKnown } from "./mark.ts";

/** Copies the database as of one commit, whether or not a server is using it. Returns when. */
export function backUpHome(home: string, file: string): number {
  const source = join(home, DATABASE_FILE);
  if (!existsSync(source)) {
    throw new BusError("not_found", `${home} has no database. Name the home with BUS_HOME`);
  }
  const madeAt = Date.now();
  copyMarked(source, file, { madeAt });
  return madeAt;
}

export function readBackupMark(file: string): BackupMark {
  const mark = inspectDatabase(file, (store) =>
    attempt(() => store.readMeta(BACKUP_MARK, backupMark)),
  );
  if (mark) return mark;
  throw new BusError("invalid", `${file} is not a file from \`bus server backup\``);
}

/** For the holder of the home's lock. Returns where the old database was kept, if there was one. */
export function restoreHome(home: string, file: string): string | null {
  const { madeAt } = readBackupMark(file);
  const target = join(home, DATABASE_FILE);
  const kept = existsSync(target) ? join(home, `replaced-${Date.now()}.db`) : null;
  const replaced = attempt(() => inspectDatabase(target, readLastKnown));
  if (kept !== null) {
    // Folds in what a crash left in the write-ahead log, which must never meet the new file.
    attempt(() => checkpoint(target));
    linkSync(target, kept);
    if (existsSync(`${target}-wal`)) linkSync(`${target}-wal`, `${kept}-wal`);
  }
  for (const suffix of ["-wal", "-shm"]) rmSync(target + suffix, { force: true });
  copyMarked(file, target, { madeAt, replaced });
  return kept;
}

function checkpoint(file: string): void {
  const db = openDatabase(file);
  try {
    db.pragma("wal_checkpoint(TRUNCATE)");
  } finally {
    db.close();
  }
}

function readLastKnown(store: Store): LastKnown {
  // A backup that was put in place and never served knows less than the database before it.
  const before = store.readMeta(BACKUP_MARK, backupMark.nullable())?.replaced;
  if (before) return before;
  return lastKnown.parse({
    token: store.readMeta(LAST_TOKEN, z.number()) ?? 0,
    seq: highestNumber(store, "seq"),
    heads: Object.fromEntries(STREAMS.map((name) => [name, new Chunks(store, name).head])),
    tasks: new Projects(store).lastNumbers(),
    threads: store.all("SELECT name, state, hosted FROM threads"),
  });
}

function copyMarked(source: string, target: string, mark: BackupMark): void {
  fillDurably(target, (draft) => {
    inspectDatabase(source, (_store, db) => db.prepare("VACUUM INTO ?").run(draft));
    const copy = openDatabase(draft);
    try {
      copy.prepare("REPLACE INTO meta VALUES (?, ?)").run(BACKUP_MARK, JSON.stringify(mark));
      // As another home, the copy is refused by the relay while the original is still connected.
      copy.prepare("DELETE FROM meta WHERE key = ?").run(HOME_ID);
    } finally {
      copy.close();
    }
  });
}
