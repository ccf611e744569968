/**
 * The schema as 0.1.0 made it. It never changes: every home, a new one too, starts from this and is
 * then brought up to date. `docs/formats.md` explains the tables of today.
 */
export const FORMAT_1 = `
  CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE threads (
    name TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    hosted INTEGER NOT NULL,
    description TEXT,
    activity TEXT,
    added_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE records (row INTEGER PRIMARY KEY, space TEXT NOT NULL, changes TEXT NOT NULL) STRICT;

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
    WHERE delivered_at IS NULL AND failed_at IS NULL;
  CREATE INDEX messages_delivered_unread ON messages (recipient)
    WHERE delivered_at IS NOT NULL AND read_at IS NULL;
  CREATE INDEX messages_open ON messages (created_at) WHERE ack_required = 1 AND answered_at IS NULL;
  CREATE INDEX messages_receipt_due ON messages (id) WHERE receipt_due IS NOT NULL;

  CREATE TABLE message_counts (undelivered INTEGER NOT NULL, unanswered INTEGER NOT NULL) STRICT;
  INSERT INTO message_counts VALUES (0, 0);
  CREATE TRIGGER count_new_message AFTER INSERT ON messages BEGIN
    UPDATE message_counts SET
      undelivered = undelivered + (new.delivered_at IS NULL AND new.failed_at IS NULL),
      unanswered = unanswered + (new.ack_required = 1 AND new.answered_at IS NULL);
  END;
  CREATE TRIGGER count_moved_message AFTER UPDATE OF delivered_at, failed_at, answered_at ON messages BEGIN
    UPDATE message_counts SET
      undelivered = undelivered + (new.delivered_at IS NULL AND new.failed_at IS NULL) - (old.delivered_at IS NULL AND old.failed_at IS NULL),
      unanswered = unanswered + (new.ack_required = 1 AND new.answered_at IS NULL) - (old.ack_required = 1 AND old.answered_at IS NULL);
  END;

  CREATE TABLE unsure_sends (
    uid TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    tried_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX unsure_sends_by_fingerprint ON unsure_sends (fingerprint, tried_at);
  CREATE INDEX unsure_sends_by_time ON unsure_sends (tried_at);

  CREATE TABLE ended_claims (
  key TEXT NOT NULL,
  shared INTEGER NOT NULL,
  thread TEXT NOT NULL,
  ended_at INTEGER NOT NULL,
  released_by TEXT,
  holding TEXT NOT NULL) STRICT;
  CREATE UNIQUE INDEX ended_claims_by_key ON ended_claims (key, shared);
  CREATE INDEX ended_claims_by_time ON ended_claims (ended_at);
  CREATE INDEX ended_claims_by_thread ON ended_claims (thread, ended_at);
  CREATE INDEX ended_claims_expired ON ended_claims (ended_at) WHERE released_by IS NULL;
  CREATE TABLE newly_ended_claims (
  key TEXT NOT NULL,
  shared INTEGER NOT NULL,
  thread TEXT NOT NULL,
  ended_at INTEGER NOT NULL,
  released_by TEXT,
  holding TEXT NOT NULL) STRICT;

  CREATE TABLE events_chunks (
    first_id INTEGER PRIMARY KEY,
    start INTEGER NOT NULL,
    lines TEXT NOT NULL
  ) STRICT;
  CREATE TABLE events_blocks (block INTEGER PRIMARY KEY, types TEXT NOT NULL, refs TEXT NOT NULL) STRICT;
  CREATE TABLE commands_chunks (
    first_id INTEGER PRIMARY KEY,
    start INTEGER NOT NULL,
    lines TEXT NOT NULL
  ) STRICT;
  CREATE TABLE commands_blocks (block INTEGER PRIMARY KEY, types TEXT NOT NULL, refs TEXT NOT NULL) STRICT;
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

  CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    start_at INTEGER,
    parent INTEGER,
    sprint TEXT,
    task TEXT NOT NULL
  ) STRICT;
  CREATE TABLE task_places (
    place TEXT NOT NULL,
    id INTEGER NOT NULL,
    PRIMARY KEY (place, id)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE task_outcomes (id INTEGER PRIMARY KEY, outcome TEXT NOT NULL) STRICT;
  CREATE INDEX tasks_by_start ON tasks (start_at) WHERE start_at IS NOT NULL;
  CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;
  CREATE INDEX tasks_by_sprint ON tasks (sprint) WHERE sprint IS NOT NULL;
  CREATE TABLE task_unique_keys (
    project INTEGER NOT NULL,
    unique_key TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (project, unique_key)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE task_comments (
    task INTEGER NOT NULL,
    number INTEGER NOT NULL,
    author TEXT,
    created_at INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (task, number)
  ) STRICT;
  CREATE VIRTUAL TABLE task_text USING fts5 (
    title, body, facets, tokenize = 'unicode61 remove_diacritics 2', columnsize = 0
  );
  CREATE TABLE tasks_to_index (batch INTEGER PRIMARY KEY, ids TEXT NOT NULL) STRICT;
`;
