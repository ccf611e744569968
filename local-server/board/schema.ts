// A task's id is its project's id times 2^32 plus its number, so a key needs no index. `task` has
// all of it as JSON, and the other columns exist for the indexes. `place` is its lane while it can
// be leased, nothing once it is done, and otherwise its state. A row may be behind: see `TaskRows`.
export const BOARD_SCHEMA = `
  CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    place TEXT,
    start_at INTEGER,
    parent INTEGER,
    sprint TEXT,
    task TEXT NOT NULL
  ) STRICT;
  CREATE INDEX tasks_by_place ON tasks (place) WHERE place IS NOT NULL;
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
  CREATE TABLE tasks_to_index (batch INTEGER PRIMARY KEY, id_steps TEXT NOT NULL) STRICT;
`;
