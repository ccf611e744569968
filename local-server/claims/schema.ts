const ENDED_CLAIM = `
  key TEXT NOT NULL,
  shared INTEGER NOT NULL,
  thread TEXT NOT NULL,
  ended_at INTEGER NOT NULL,
  released_by TEXT,
  holding TEXT NOT NULL`;

// Live claims and waits are `records`. These keep the last ended claim of each key.
export const CLAIMS_SCHEMA = `
  CREATE TABLE ended_claims (${ENDED_CLAIM}) STRICT;
  CREATE UNIQUE INDEX ended_claims_by_key ON ended_claims (key, shared);
  CREATE INDEX ended_claims_by_time ON ended_claims (ended_at);
  CREATE INDEX ended_claims_by_thread ON ended_claims (thread, ended_at);
  CREATE INDEX ended_claims_expired ON ended_claims (ended_at) WHERE released_by IS NULL;
  CREATE TABLE newly_ended_claims (${ENDED_CLAIM}) STRICT;
`;
