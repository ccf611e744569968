import { BusError } from "../../packages/base/core/errors.ts";
import type { Database } from "../../packages/base/system/sqlite.ts";
import { API_SCHEMA } from "../api/schema.ts";
import { BOARD_SCHEMA, INDEX_UNSPACED_SCRIPTS, KEEP_UNIQUE_KEYS } from "../board/schema.ts";
import { CLAIMS_SCHEMA } from "../claims/schema.ts";
import { EVENTS_SCHEMA } from "../events/schema.ts";
import {
  COUNT_FAILED_DELIVERIES,
  INDEX_REFS_IN_ANY_CASE,
  MESSAGES_SCHEMA,
  REMEMBER_DELETED_MESSAGES,
} from "../messages/schema.ts";

const BASE_SCHEMA = `
  CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE threads (
    name TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    hosted INTEGER NOT NULL,
    description TEXT,
    activity TEXT,
    added_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE records (row INTEGER PRIMARY KEY, space TEXT NOT NULL, changes TEXT NOT NULL) STRICT;
`;

/** Format 1 did not say when a thread was deleted, so that counts as now. */
const DATE_THREADS = `
  ALTER TABLE threads ADD COLUMN changed_at INTEGER;
  UPDATE threads SET changed_at = 1000 * unixepoch();
`;

/** A file's `user_version` counts the entries that it has had. A released entry never changes. */
const MIGRATIONS: string[] = [
  [BASE_SCHEMA, API_SCHEMA, MESSAGES_SCHEMA, CLAIMS_SCHEMA, EVENTS_SCHEMA, BOARD_SCHEMA].join(""),
  [
    // Format 2.
    INDEX_UNSPACED_SCRIPTS,
    INDEX_REFS_IN_ANY_CASE,
    COUNT_FAILED_DELIVERIES,
    REMEMBER_DELETED_MESSAGES,
    KEEP_UNIQUE_KEYS,
    DATE_THREADS,
  ].join(""),
];

export const DATABASE_FORMAT = MIGRATIONS.length;

export function knownFormatOf(db: Database): number {
  const version = Number(db.pragma("user_version", { simple: true }));
  if (version <= DATABASE_FORMAT) return version;
  throw new BusError(
    "invalid",
    `${db.name} has format ${version}, and this bus reads up to ${DATABASE_FORMAT}: upgrade bus`,
  );
}

export function migrate(db: Database): void {
  const version = knownFormatOf(db);
  if (version === DATABASE_FORMAT) return;
  db.transaction(() => {
    for (const migration of MIGRATIONS.slice(version)) db.exec(migration);
    db.pragma(`user_version = ${DATABASE_FORMAT}`);
  })();
}
