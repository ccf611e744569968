import type { Database } from "../../../packages/base/sqlite/index.ts";

/** A holding that had just begun was a list. Its last item is its start, less its token's moment. */
const UNPACKED_HOLDING = `(
  SELECT json_object('table', 'holding', 'id', value ->> 0, 'value', json_object(
    'key', value ->> 0, 'spelled', coalesce(value ->> 1, value ->> 0), 'owner', value ->> 2,
    'reason', value ->> 3, 'ttlMs', value ->> 4, 'token', value ->> 5, 'claimedAt', start,
    'renewedAt', start, 'expiresAt', start + (value ->> 4), 'ticket', 0, 'pickup', 0, 'lapsed', 0))
  FROM (SELECT (value ->> 5) / 1000 + (value ->> 6) AS start))`;

/**
 * Format 1 kept most kinds of record in one log of changes, as JSON. `old_records` has the last value
 * of each record that still exists, oldest record first. A kind is such as `project` or `own waiter`.
 */
export const OLD_RECORDS = `
  CREATE TEMP TABLE old_records AS
  WITH log AS (
    SELECT space, row * 1000 + key AS place, iif(type = 'array', ${UNPACKED_HOLDING}, value) AS change
    FROM records, json_each(changes)
  ), changes AS (
    SELECT iif(space = change ->> 'table', '', space || ' ') || (change ->> 'table') AS kind,
      change ->> 'id' AS id, change -> 'value' AS value, place
    FROM log
  )
  SELECT kind, id, value FROM (
    SELECT *, min(place) OVER record AS first, max(place) OVER record AS last
    FROM changes WINDOW record AS (PARTITION BY kind, id)
  ) WHERE place = last AND value <> 'null' ORDER BY first;
`;

/**
 * Fills a table with the old records of one kind. The column `expires_at` gets the field `expiresAt`,
 * unless it has a default, or `sources` has SQL for it.
 */
export function copyRecords(
  db: Database,
  kind: string,
  table: string,
  sources: Record<string, string> = {},
): void {
  const sql = "SELECT name FROM pragma_table_info(?) WHERE dflt_value IS NULL";
  const columns = db.prepare<[string], string>(sql).pluck().all(table);
  const fieldOf = (name: string): string => name.replace(/_./g, (at) => at.slice(1).toUpperCase());
  const values = columns.map((name) => sources[name] ?? `value ->> '${fieldOf(name)}'`);
  db.exec(`INSERT INTO ${table} (${columns.map((name) => `"${name}"`)})
    SELECT ${values} FROM old_records WHERE kind = '${kind}'`);
}
