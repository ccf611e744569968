// Times are milliseconds since 1970. These tables are not STRICT, as the relay's may have a fraction.

const REQUEST = `
    key TEXT NOT NULL,
    spelled TEXT NOT NULL,
    extent TEXT,
    owner TEXT NOT NULL,
    reason TEXT NOT NULL,
    ttl_ms INTEGER NOT NULL`;

const OLD_REQUEST = `value ->> 'key', value ->> 'spelled', value ->> 'extent', value ->> 'owner',
    value ->> 'reason', value ->> 'ttlMs'`;

/** The tables of one `ClaimRows`, filled from the `space` that format 1 had for it. */
const tables = (which: string, space: string): string => `
  CREATE TABLE ${which}_holdings (${REQUEST},
    token INTEGER NOT NULL,
    ticket INTEGER NOT NULL,
    claimed_at INTEGER NOT NULL,
    renewed_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    pickup INTEGER NOT NULL,
    lapsed INTEGER NOT NULL,
    PRIMARY KEY (key)
  ) WITHOUT ROWID;
  INSERT INTO ${which}_holdings
  SELECT ${OLD_REQUEST}, value ->> 'token', value ->> 'ticket', value ->> 'claimedAt',
    value ->> 'renewedAt', value ->> 'expiresAt', value ->> 'pickup', value ->> 'lapsed'
  FROM old_records WHERE space = '${space}' AND kind = 'holding' AND json_type(value) = 'object';

  CREATE TABLE ${which}_waiters (${REQUEST},
    ticket INTEGER PRIMARY KEY,
    joined_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
  );
  INSERT INTO ${which}_waiters
  SELECT ${OLD_REQUEST}, value ->> 'ticket', value ->> 'joinedAt', value ->> 'expiresAt'
  FROM old_records WHERE space = '${space}' AND kind = 'waiter';
`;

/** The list is key, spelling, owner, reason, ttl, token, and its start less the token's moment. */
const PACKED_HOLDINGS = `
  INSERT INTO local_holdings
  SELECT id, coalesce(value ->> 1, id), NULL, value ->> 2, value ->> 3, value ->> 4, value ->> 5, 0,
    start, start, start + (value ->> 4), 0, 0
  FROM (SELECT *, (value ->> 5) / 1000 + (value ->> 6) AS start FROM old_records
    WHERE kind = 'holding' AND json_type(value) = 'array');
`;

const view = (name: string, columns: string, from: string): string => `
  CREATE VIEW ${name} AS
  SELECT ${columns}, 'local' AS scope, 0 AS mirrored FROM local_${from}
  UNION ALL SELECT ${columns}, 'shared', 0 FROM own_${from}
  UNION ALL SELECT ${columns}, 'shared', 1 FROM mirrored_${from};
`;

export const CLAIMS = `
  ${tables("local", "local")}
  ${PACKED_HOLDINGS}
  ${tables("own", "own")}
  ${tables("mirrored", "mirror")}

  ${view(
    "claims",
    "key AS resource, owner AS holder, reason, token, claimed_at, renewed_at, expires_at",
    "holdings WHERE NOT lapsed",
  )}
  ${view("waiters", "key AS resource, owner AS waiter, reason, ticket, joined_at, expires_at", "waiters")}

  -- 'place' orders those that ended at once. With one type in both halves, a query can use the indexes.
  CREATE VIEW claim_history AS
  SELECT *, rowid AS place FROM ended_claims
  WHERE shared || key NOT IN (SELECT shared || key FROM newly_ended_claims)
  UNION ALL SELECT *, CAST(rowid + (1 << 52) AS INTEGER) FROM newly_ended_claims
  WHERE rowid IN (SELECT max(rowid) FROM newly_ended_claims GROUP BY key, shared);

  CREATE TABLE told_claimants (
    id TEXT PRIMARY KEY,
    token INTEGER NOT NULL,
    claimant TEXT NOT NULL,
    queued INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  INSERT INTO told_claimants
  SELECT id, value ->> 'token', value ->> 'claimant', value ->> 'queued'
  FROM old_records WHERE kind = 'nudge';

  CREATE TABLE peers (
    address TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    activity TEXT,
    joined_at INTEGER NOT NULL
  ) WITHOUT ROWID;
  INSERT INTO peers
  SELECT id, value ->> 'description', value ->> 'activity', value ->> 'joinedAt'
  FROM old_records WHERE kind = 'peer';
`;
