import type { Database } from "../../../packages/base/sqlite/index.ts";
import { ACROSS } from "./across.ts";
import { CONVERSATIONS } from "./agents.ts";
import { upgradeBoard } from "./board.ts";
import { CLAIMS } from "./claims.ts";
import { upgradeEvents } from "./events.ts";
import { MESSAGES, THREADS } from "./messages.ts";

/**
 * Format 1 kept most kinds of record in one log of changes, as JSON. `old_records` has the last value
 * of each record that still exists. A holding that had just begun was logged as a list.
 */
const OLD_RECORDS = `
  CREATE TEMP TABLE old_records AS
  WITH changes AS (
    SELECT space, row * 1000 + key AS place, type = 'array' AS is_list, value AS change
    FROM records, json_each(changes)
  ), latest AS (
    SELECT
      space,
      iif(is_list, 'holding', change ->> 'table') AS kind,
      iif(is_list, change ->> 0, change ->> 'id') AS id,
      iif(is_list, change, change -> 'value') AS value,
      max(place) AS place
    FROM changes GROUP BY 1, 2, 3
  )
  SELECT space, kind, id, value FROM latest WHERE value <> 'null' ORDER BY place;
`;

/**
 * Each file here has one area's tables, and moves format 1's data into them. Until format 2 is released,
 * a stored field is added there, as a column, and to the record's zod object or the queries that use it.
 */
export function upgradeToFormat2(db: Database): void {
  db.exec(OLD_RECORDS);
  db.exec(THREADS);
  db.exec(MESSAGES);
  db.exec(CONVERSATIONS);
  db.exec(CLAIMS);
  upgradeEvents(db);
  db.exec(ACROSS);
  upgradeBoard(db);
  db.exec("DROP TABLE old_records; DROP TABLE records");
}
