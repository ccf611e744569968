/** A query that names the index `messages_waiting` must have this condition. */
export const WAITING = "delivered_at IS NULL AND failed_at IS NULL";

const isWaiting = (row: string): string =>
  `(${row}.delivered_at IS NULL AND ${row}.failed_at IS NULL)`;
const isOpen = (row: string): string => `(${row}.ack_required = 1 AND ${row}.answered_at IS NULL)`;

// A local message has a `seq`, and a crossed one an `xn` and the name that this `server` then had.
// `sender` and `recipient` are `thread` on this server, and `thread@server` on another.
export const MESSAGES_SCHEMA = `
  CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    seq INTEGER,
    xn INTEGER,
    server TEXT,
    uid TEXT,
    kind TEXT NOT NULL,
    delivery TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    ref TEXT,
    ref_key TEXT,
    fields TEXT NOT NULL,
    body TEXT,
    ack_required INTEGER NOT NULL,
    ack_of TEXT,
    created_at INTEGER NOT NULL,
    delivered_at INTEGER,
    read_at INTEGER,
    answered_at INTEGER,
    failed_at INTEGER,
    receipt_due TEXT
  ) STRICT;
  CREATE UNIQUE INDEX messages_by_seq ON messages (seq) WHERE seq IS NOT NULL;
  CREATE INDEX messages_by_xn ON messages (xn) WHERE xn IS NOT NULL;
  CREATE UNIQUE INDEX messages_by_uid ON messages (uid, sender, recipient) WHERE uid IS NOT NULL;
  CREATE INDEX messages_by_time ON messages (created_at);
  CREATE INDEX messages_by_kind ON messages (kind, created_at);
  CREATE INDEX messages_by_sender ON messages (sender, created_at);
  CREATE INDEX messages_by_recipient ON messages (recipient, created_at);
  CREATE INDEX messages_by_ref ON messages (ref_key, created_at) WHERE ref_key IS NOT NULL;
  CREATE INDEX messages_waiting ON messages (recipient)
    WHERE ${WAITING};
  CREATE INDEX messages_delivered_unread ON messages (recipient)
    WHERE delivered_at IS NOT NULL AND read_at IS NULL;
  CREATE INDEX messages_open ON messages (created_at) WHERE ack_required = 1 AND answered_at IS NULL;
  CREATE INDEX messages_receipt_due ON messages (id) WHERE receipt_due IS NOT NULL;

  CREATE TABLE message_counts (undelivered INTEGER NOT NULL, unanswered INTEGER NOT NULL) STRICT;
  INSERT INTO message_counts VALUES (0, 0);
  CREATE TRIGGER count_new_message AFTER INSERT ON messages BEGIN
    UPDATE message_counts SET
      undelivered = undelivered + ${isWaiting("new")},
      unanswered = unanswered + ${isOpen("new")};
  END;
  CREATE TRIGGER count_moved_message AFTER UPDATE OF delivered_at, failed_at, answered_at ON messages BEGIN
    UPDATE message_counts SET
      undelivered = undelivered + ${isWaiting("new")} - ${isWaiting("old")},
      unanswered = unanswered + ${isOpen("new")} - ${isOpen("old")};
  END;

  CREATE TABLE unsure_sends (
    uid TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    tried_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX unsure_sends_by_fingerprint ON unsure_sends (fingerprint, tried_at);
  CREATE INDEX unsure_sends_by_time ON unsure_sends (tried_at);
`;

export const INDEX_REFS_IN_ANY_CASE = `
  DROP INDEX messages_by_ref;
  CREATE INDEX messages_by_ref ON messages (ref_key COLLATE NOCASE, created_at)
    WHERE ref_key IS NOT NULL;
`;

export const COUNT_FAILED_DELIVERIES = `
  ALTER TABLE messages ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE messages ADD COLUMN last_error TEXT;
`;

/** A relay that was restored, or a sender after that, may send a crossed message again at any age. */
export const REMEMBER_DELETED_MESSAGES = `
  CREATE TABLE deleted_messages (
    uid TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (uid, sender, recipient)
  ) STRICT, WITHOUT ROWID;
`;
