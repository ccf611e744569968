// `thread` is '' in `first_answers` for a caller without one.
export const API_SCHEMA = `
  CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL,
    thread TEXT,
    read_only INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE first_answers (
    thread TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    answer TEXT NOT NULL,
    answered_at INTEGER NOT NULL,
    PRIMARY KEY (thread, key)
  ) STRICT;
  CREATE INDEX first_answers_by_time ON first_answers (answered_at);
`;
