/** What a board's workers and notices on other servers need. */
export const ACROSS = `
  CREATE TABLE recalls (
    type TEXT NOT NULL,
    id TEXT PRIMARY KEY,
    home TEXT NOT NULL,
    thread TEXT NOT NULL,
    since INTEGER NOT NULL
  ) STRICT;
  INSERT INTO recalls
  SELECT value ->> 'type', id, value ->> 'home', value ->> 'thread', value ->> 'since'
  FROM old_records WHERE kind = 'recall';

  CREATE TABLE visited_boards (thread TEXT PRIMARY KEY, homes TEXT NOT NULL) STRICT;
  INSERT INTO visited_boards SELECT id, value FROM old_records WHERE kind = 'visited';

  CREATE TABLE outgoing_notices ("to" TEXT NOT NULL, draft TEXT NOT NULL, "order" INTEGER PRIMARY KEY) STRICT;
  INSERT INTO outgoing_notices
  SELECT value ->> 'to', value ->> 'draft', value ->> 'order' FROM old_records WHERE kind = 'notice';
`;
