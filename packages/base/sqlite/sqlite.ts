import { createRequire } from "node:module";
import { dirname } from "node:path";
import Driver, { type Database, type Options } from "better-sqlite3";
import { attempt, BusError, messageOf, shellWord, systemCodeOf } from "../core/index.ts";
import { inodeOf } from "../system/index.ts";

export type { Database, Statement } from "better-sqlite3";

/**
 * better-sqlite3 carries a binary for every Node from 22 on, and crashes Node 20. That gets the last
 * version which runs there, under a name of its own, and which is built for it when installed.
 */
const IS_NODE_20 = Number(process.versions.napi) < 10;
const NODE_20_PACKAGE = "better-sqlite3-node20";

let driver: typeof Driver | undefined;

export function openDatabase(file: string, options?: Options): Database {
  driver ??= loadDriver();
  return new driver(file, options);
}

/** A quota that is used up, or no room for the WAL's index, comes as an I/O error. */
export function isDiskFull(error: unknown): boolean {
  return /^(?:SQLITE_FULL|SQLITE_IOERR_(?:WRITE|SHMSIZE)|ENOSPC|EDQUOT)$/.test(
    String(systemCodeOf(error)),
  );
}

function loadDriver(): typeof Driver {
  try {
    const loaded: typeof Driver = IS_NODE_20
      ? createRequire(import.meta.url)(NODE_20_PACKAGE)
      : Driver;
    // The binary loads with the first database.
    new loaded(":memory:").close();
    return loaded;
  } catch (error) {
    const [why] = messageOf(error).split("\n");
    const problem = `SQLite's driver does not load in Node ${process.versions.node} (${why})`;
    throw new BusError("internal", `${problem}. ${remedy()}`);
  }
}

function remedy(): string {
  const [name, script] = IS_NODE_20
    ? [NODE_20_PACKAGE, "install"]
    : ["better-sqlite3", "build-release"];
  const manifest = attempt(() => createRequire(import.meta.url).resolve(`${name}/package.json`));
  const fix = manifest
    ? `run: npm run ${script} --prefix ${shellWord(dirname(manifest))}`
    : "install bus again";
  return `${IS_NODE_20 ? "Use Node 22 or later. Or, with" : "With"} a C++ compiler at hand, ${fix}`;
}

export interface Lock {
  /** Of the file that was locked. Another at its path keeps nobody out. */
  inode: number | undefined;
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
    return { inode: inodeOf(file), release: (): void => void db.close() };
  } catch (error) {
    db.close();
    if (systemCodeOf(error) === "SQLITE_BUSY") return undefined;
    throw error;
  }
}
