// Live claims and waits are `records`. This keeps the last ended claim of each key.
export const CLAIMS_SCHEMA = `
  CREATE TABLE ended_claims (
    key TEXT NOT NULL,
    shared INTEGER NOT NULL,
    thread TEXT NOT NULL,
    ended_at INTEGER NOT NULL,
    released_by TEXT,
    holding TEXT NOT NULL,
    PRIMARY KEY (key, shared)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX ended_claims_by_time ON ended_claims (ended_at);
  CREATE INDEX ended_claims_by_thread ON ended_claims (thread, ended_at);
  CREATE INDEX ended_claims_expired ON ended_claims (ended_at) WHERE released_by IS NULL;
`;
