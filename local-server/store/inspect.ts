import { BusError, messageOf } from "../../packages/base/core/index.ts";
import { type Database, openDatabase } from "../../packages/base/sqlite/index.ts";
import { ignore, systemClock } from "../../packages/base/system/index.ts";
import { knownFormatOf } from "./migrations.ts";
import { Store } from "./store.ts";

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
