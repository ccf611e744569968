import { BusError } from "../../packages/base/core/index.ts";
import { type Database, isDiskFull } from "../../packages/base/sqlite/index.ts";
import { FORMAT_1 } from "./format-1.ts";
import { upgradeToFormat2 } from "./format-2/upgrade.ts";

/** A file's `user_version` counts the entries that it has had. A released entry never changes. */
const MIGRATIONS: ((db: Database) => unknown)[] = [
  (db: Database): Database => db.exec(FORMAT_1),
  upgradeToFormat2,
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
  try {
    db.transaction(() => {
      for (const migration of MIGRATIONS.slice(version)) migration(db);
      db.pragma(`user_version = ${DATABASE_FORMAT}`);
    })();
  } catch (error) {
    if (version === 0 || !isDiskFull(error)) throw error;
    const problem = `the disk is too full to upgrade ${db.name}, which is as it was`;
    const remedy = "Free three times that file's size, and try again";
    throw Object.assign(new Error(`${problem}. ${remedy}`), { code: "SQLITE_FULL" });
  }
}
