export const MESSAGES = `
  DROP INDEX messages_by_ref;
  CREATE INDEX messages_by_ref ON messages (ref_key COLLATE NOCASE, created_at)
    WHERE ref_key IS NOT NULL;

  ALTER TABLE messages ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE messages ADD COLUMN last_error TEXT;

  -- After a restore, a relay or a sender may send a crossed message again, however old it is.
  CREATE TABLE deleted_messages (
    uid TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (uid, sender, recipient)
  ) STRICT, WITHOUT ROWID;
`;

export const THREADS = `
  ALTER TABLE threads ADD COLUMN changed_at INTEGER;
  -- Format 1 did not say when a thread was deleted, so that counts as now.
  UPDATE threads SET changed_at = 1000 * unixepoch();
`;
