import type { Database } from "../../../packages/base/sqlite/index.ts";
import { copyRecords } from "./old-records.ts";

const SCHEMA = `
  ALTER TABLE threads ADD COLUMN changed_at INTEGER;
  -- Format 1 did not say when a thread was deleted, so that counts as now.
  UPDATE threads SET changed_at = 1000 * unixepoch();
  ALTER TABLE threads ADD COLUMN capabilities TEXT NOT NULL DEFAULT '[]';
  UPDATE threads SET capabilities = old.value
    FROM old_records AS old WHERE old.kind = 'capabilities' AND old.id = threads.name;
  ALTER TABLE threads ADD COLUMN roles TEXT NOT NULL DEFAULT '[]';

  -- A conversation has a row for each process that opened it. 'pid' is 0 where that was not seen.
  CREATE TABLE conversations (
    id TEXT NOT NULL,
    pid INTEGER NOT NULL,
    program TEXT NOT NULL,
    thread TEXT NOT NULL,
    state TEXT NOT NULL,
    since INTEGER NOT NULL,
    process TEXT,
    inherited TEXT NOT NULL,
    env TEXT NOT NULL,
    PRIMARY KEY (id, pid)
  ) STRICT;
  CREATE TABLE recent_edits (
    thread TEXT NOT NULL,
    digest TEXT NOT NULL,
    path TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (thread, digest)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE collisions (thread TEXT PRIMARY KEY, collisions TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE peers (
    address TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    activity TEXT,
    capabilities TEXT NOT NULL DEFAULT '[]',
    roles TEXT NOT NULL DEFAULT '[]',
    joined_at INTEGER NOT NULL
  ) WITHOUT ROWID;
`;

export function upgradeThreads(db: Database): void {
  db.exec(SCHEMA);
  copyRecords(db, "conversation", "conversations", { pid: "ifnull(value ->> '$.process.pid', 0)" });
  copyRecords(db, "mirror peer", "peers", { address: "id" });
}
