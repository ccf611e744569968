import type { Database } from "../../../packages/base/sqlite/index.ts";
import { ATTENTION } from "./attention.ts";
import { upgradeBoard } from "./board.ts";
import { upgradeClaims } from "./claims.ts";
import { upgradeEvents } from "./events.ts";
import { KEYS } from "./keys.ts";
import { MESSAGES } from "./messages.ts";
import { OLD_RECORDS } from "./old-records.ts";
import { upgradeThreads } from "./threads.ts";
import { WEBHOOKS } from "./webhooks.ts";

/**
 * Each file here has one area's tables, and moves format 1's data into them. Until format 2 is released,
 * a stored field is added there, as a column, and to the record's zod object or the queries that use it.
 */
export function upgradeToFormat2(db: Database): void {
  db.exec(OLD_RECORDS);
  upgradeThreads(db);
  db.exec(KEYS);
  db.exec(MESSAGES);
  upgradeClaims(db);
  upgradeEvents(db);
  db.exec(WEBHOOKS);
  upgradeBoard(db);
  db.exec(ATTENTION);
  db.exec("DROP TABLE old_records; DROP TABLE records");
}
