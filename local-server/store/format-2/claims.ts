import type { Database } from "../../../packages/base/sqlite/index.ts";
import { copyRecords } from "./old-records.ts";

// Times are milliseconds since 1970. These tables are not STRICT, as the relay's may have a fraction.

const REQUEST = `
    key TEXT NOT NULL,
    spelled TEXT NOT NULL,
    extent TEXT,
    owner TEXT NOT NULL,
    reason TEXT NOT NULL,
    ttl_ms INTEGER NOT NULL`;

/** The tables of one `ClaimRows`. */
const tables = (which: string): string => `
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
  CREATE TABLE ${which}_waiters (${REQUEST},
    ticket INTEGER PRIMARY KEY,
    joined_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
  );
`;

const view = (name: string, columns: string, from: string): string => `
  CREATE VIEW ${name} AS
  SELECT ${columns}, 'local' AS scope, 0 AS mirrored FROM local_${from}
  UNION ALL SELECT ${columns}, 'shared', 0 FROM own_${from}
  UNION ALL SELECT ${columns}, 'shared', 1 FROM mirrored_${from};
`;

const SCHEMA = `
  ${["local", "own", "mirrored"].map(tables).join("")}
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

  CREATE TABLE intents (${REQUEST},
    joined_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    seen_token INTEGER NOT NULL,
    last_token INTEGER NOT NULL,
    PRIMARY KEY (owner, key)
  ) WITHOUT ROWID;

  CREATE TABLE told_claimants (
    id TEXT PRIMARY KEY,
    token INTEGER NOT NULL,
    claimant TEXT NOT NULL,
    queued INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
`;

export function upgradeClaims(db: Database): void {
  db.exec(SCHEMA);
  for (const [old, which] of Object.entries({ local: "local", own: "own", mirror: "mirrored" })) {
    copyRecords(db, `${old} holding`, `${which}_holdings`);
    copyRecords(db, `${old} waiter`, `${which}_waiters`);
  }
  copyRecords(db, "local nudge", "told_claimants", { id: "id" });
}
