import type { Database } from "../../../packages/base/sqlite/index.ts";
import { copyRecords } from "./old-records.ts";

/** `start` counts the characters of all entries before this one, for retention by size. */
const streamTable = (stream: string): string => `
  CREATE TABLE ${stream} (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    type TEXT NOT NULL,
    ref TEXT,
    payload TEXT NOT NULL,
    origin TEXT,
    start INTEGER NOT NULL
  ) STRICT;
`;

/** For a table that has copies of entries. `entry(line)` gives their columns, as a JSON object. */
const splitLines = (table: string): string => `
  ALTER TABLE ${table} ADD COLUMN at INTEGER;
  ALTER TABLE ${table} ADD COLUMN type TEXT;
  ALTER TABLE ${table} ADD COLUMN ref TEXT;
  ALTER TABLE ${table} ADD COLUMN payload TEXT;
  ALTER TABLE ${table} ADD COLUMN origin TEXT;
  UPDATE ${table} SET (at, type, ref, payload, origin) = (
    SELECT e ->> 'at', e ->> 'type', e ->> 'ref', e ->> 'payload', e ->> 'origin'
    FROM (SELECT entry(line) AS e)
  );
  ALTER TABLE ${table} DROP COLUMN line;
`;

const CONSUMER_GROUPS = `
  CREATE TABLE consumer_groups (
    stream TEXT NOT NULL,
    name TEXT NOT NULL,
    cursor INTEGER NOT NULL,
    ack_within_ms INTEGER NOT NULL,
    max_tries INTEGER NOT NULL,
    PRIMARY KEY (stream, name)
  ) STRICT;
  CREATE TABLE pending_batches (
    id INTEGER PRIMARY KEY,
    stream TEXT NOT NULL,
    group_name TEXT NOT NULL,
    consumer TEXT NOT NULL,
    entry_ids TEXT NOT NULL,
    tries INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    retried TEXT
  ) STRICT;
`;

type Columns = {
  at: number;
  type: string;
  ref: string | null;
  payload: string;
  origin: string | null;
};
type PackedTask = [by: string | null, state: string, revision: number, detail?: object];
type PackedHolding = [string, number, string, number, number, boolean, string?, object?];

/** Format 1 stored an entry as a line of JSON: a list of its time, type, ref, payload and origin. */
function columnsOf(line: string): Columns {
  const [at, type, ref, stored, origin] = JSON.parse(line);
  const isPacked = !origin && Array.isArray(stored);
  const unpack = type.startsWith("bus.task.") ? unpackTask : unpackHolding;
  const payload = JSON.stringify(isPacked ? unpack(stored as PackedTask & PackedHolding) : stored);
  return { at, type, ref, payload, origin: origin ? JSON.stringify(origin) : null };
}

function unpackTask([by, state, revision, detail]: PackedTask): object {
  return { by, state, revision, ...detail };
}

/** Its times were counted from the moment that its token stands for. */
function unpackHolding(packed: PackedHolding): object {
  const [holder, token, reason, claimed, expires, shared, cause, forced] = packed;
  const moment = Math.floor(token / 1000);
  const times = { claimed_ms: moment + claimed, expires_ms: moment + expires };
  return { holder, token, reason, ...times, shared, cause, forced };
}

/** Format 1 kept the lines of a commit in one row. Each goes as it is read, so that its room is reused. */
function upgradeStream(db: Database, stream: string): void {
  db.exec(streamTable(stream));
  const take = db.prepare<[], { first_id: number; lines: string }>(`DELETE FROM ${stream}_chunks
    WHERE first_id = (SELECT min(first_id) FROM ${stream}_chunks) RETURNING first_id, lines`);
  const insert = db.prepare(`INSERT INTO ${stream} VALUES (?, ?, ?, ?, ?, ?, ?)`);
  let start = 0;
  for (let chunk = take.get(); chunk; chunk = take.get()) {
    for (const [n, line] of chunk.lines.split("\n").entries()) {
      const { at, type, ref, payload, origin } = columnsOf(line);
      insert.run(chunk.first_id + n, at, type, ref, payload, origin, start);
      start += type.length + (ref?.length ?? 0) + payload.length + (origin?.length ?? 0);
    }
  }
  db.exec(`DROP TABLE ${stream}_chunks`);
}

export function upgradeEvents(db: Database): void {
  upgradeStream(db, "events");
  upgradeStream(db, "commands");
  db.function("entry", (line) => (line === null ? null : JSON.stringify(columnsOf(String(line)))));
  db.exec(splitLines("latest_events") + splitLines("dead_letters") + CONSUMER_GROUPS);
  copyRecords(db, "groups group", "consumer_groups");
  copyRecords(db, "groups loan", "pending_batches", {
    stream: "substr(value ->> 'group', 1, instr(value ->> 'group', ' ') - 1)",
    group_name: "substr(value ->> 'group', instr(value ->> 'group', ' ') + 1)",
    entry_ids: "value ->> 'ids'",
    retried: "json_set(entry(value ->> 'text'), '$.id', value ->> '$.ids[0]')",
  });
}
