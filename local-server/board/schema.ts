// `task` is all of a task as JSON, and the other columns of `tasks` exist for the indexes. A task that
// is done has an outcome, and any other a place: see `tables.ts`. A row may be behind: see `rows.ts`.
export const BOARD_SCHEMA = `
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

/** Format 1 indexed a run of Chinese, say, as one word. Text beyond Latin is indexed again. */
export const INDEX_UNSPACED_SCRIPTS = `
  INSERT INTO tasks_to_index (ids)
    SELECT json_group_array(rowid) FROM task_text
    WHERE title || body GLOB '*[' || char(0x300) || '-' || char(0x10FFFF) || ']*'
    GROUP BY rowid / 256;
`;

/** A unique key outlives its task. These two are set then, and are what a repeat is answered with. */
export const KEEP_UNIQUE_KEYS = `
  ALTER TABLE task_unique_keys ADD COLUMN last_state TEXT;
  ALTER TABLE task_unique_keys ADD COLUMN last_revision INTEGER;
`;
