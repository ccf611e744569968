export const MESSAGES = `
  DROP INDEX messages_by_ref;
  CREATE INDEX messages_by_ref ON messages (ref_key COLLATE NOCASE, created_at)
    WHERE ref_key IS NOT NULL;

  ALTER TABLE messages ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE messages ADD COLUMN last_error TEXT;

  ALTER TABLE messages ADD COLUMN reply_to TEXT;
  -- Format 1 named the claimant only as the first word of the notice's reason.
  UPDATE messages SET reply_to = substr(reason, 1, instr(reason, ' ') - 1)
  FROM (SELECT id, fields ->> 'reason' AS reason FROM messages WHERE kind = 'claim' AND sender = 'bus') AS notices
  WHERE messages.id = notices.id
    AND substr(reason, instr(reason, ' '), 16) IN (' is waiting for ', ' tried to claim ');

  ALTER TABLE messages ADD COLUMN role TEXT;
  -- The thread that a send to a role chose, to which a repeat must go too.
  ALTER TABLE unsure_sends ADD COLUMN chosen TEXT;
  -- The open asks of this server's threads to a role. See roles/asks.ts.
  CREATE TABLE role_asks (
    message INTEGER PRIMARY KEY,
    recipient TEXT NOT NULL,
    role TEXT NOT NULL,
    tried TEXT NOT NULL,
    lost INTEGER NOT NULL,
    next_uid TEXT NOT NULL UNIQUE,
    next_to TEXT
  ) STRICT;
  CREATE INDEX role_asks_by_recipient ON role_asks (recipient, role);
  CREATE INDEX role_asks_lost ON role_asks (message) WHERE lost = 1;

  CREATE TABLE known_keys (
    server TEXT PRIMARY KEY,
    key TEXT NOT NULL,
    changed_at INTEGER,
    told TEXT NOT NULL
  ) STRICT, WITHOUT ROWID;

  -- After a restore, a relay or a sender may send a crossed message again, however old it is.
  CREATE TABLE deleted_messages (
    uid TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (uid, sender, recipient)
  ) STRICT, WITHOUT ROWID;
`;
