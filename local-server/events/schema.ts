import { STREAMS } from "../../packages/base/protocol/envelope.ts";

// A chunk holds consecutive entries of one commit, a line each. `start` counts the characters that
// the stream had before it. A block lists the types and refs that occur in it.
const streamTables = STREAMS.map(
  (stream) => `
  CREATE TABLE ${stream}_chunks (
    first_id INTEGER PRIMARY KEY,
    start INTEGER NOT NULL,
    lines TEXT NOT NULL
  ) STRICT;
  CREATE TABLE ${stream}_blocks (block INTEGER PRIMARY KEY, types TEXT NOT NULL, refs TEXT NOT NULL) STRICT;`,
);

export const EVENTS_SCHEMA = `${streamTables.join("")}
  CREATE TABLE latest_events (
    id INTEGER PRIMARY KEY,
    topic TEXT NOT NULL UNIQUE,
    line TEXT NOT NULL
  ) STRICT;
  CREATE TABLE dead_letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    died_at INTEGER NOT NULL,
    message_id INTEGER,
    stream TEXT,
    group_name TEXT,
    stream_id INTEGER,
    tries INTEGER,
    line TEXT
  ) STRICT;
`;
