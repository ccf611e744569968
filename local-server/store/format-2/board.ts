import type { Database } from "../../../packages/base/sqlite/index.ts";
import { copyRecords } from "./old-records.ts";

// Times are milliseconds since 1970. A task's `id` is its project's id times 2^32, plus its `number`.
// `labels`, `payload`, `result` and `details` are JSON. `details` has the rarer fields, by name.
const SCHEMA = `
  ALTER TABLE tasks RENAME TO old_tasks;
  DROP INDEX tasks_by_start;
  DROP INDEX tasks_by_parent;
  DROP INDEX tasks_by_sprint;

  CREATE TABLE projects (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    name TEXT,
    paused INTEGER NOT NULL,
    shared INTEGER NOT NULL,
    cap INTEGER,
    group_caps TEXT NOT NULL,
    last_number INTEGER NOT NULL,
    rank INTEGER NOT NULL DEFAULT 0,
    origin TEXT NOT NULL DEFAULT '',
    version INTEGER NOT NULL DEFAULT 0,
    sent_as TEXT DEFAULT NULL,
    space TEXT DEFAULT NULL,
    epoch TEXT DEFAULT NULL,
    seq INTEGER DEFAULT NULL,
    behind_since REAL DEFAULT NULL
  ) STRICT;
  -- The rows of tasks with these ids are being built or deleted.
  CREATE TABLE unlisted_projects (id INTEGER PRIMARY KEY) STRICT;
  CREATE TABLE unshared_projects (
    project TEXT NOT NULL,
    origin TEXT NOT NULL,
    version INTEGER NOT NULL,
    space TEXT,
    PRIMARY KEY (project, origin)
  ) STRICT;
  CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    number INTEGER NOT NULL,
    state TEXT NOT NULL,
    holder TEXT,
    title TEXT NOT NULL,
    kind TEXT NOT NULL,
    priority TEXT NOT NULL,
    assignee TEXT,
    labels TEXT,
    parent INTEGER,
    sprint TEXT,
    start_at INTEGER,
    failures INTEGER,
    creator TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    details TEXT NOT NULL,
    reason TEXT,
    worker TEXT,
    evidence TEXT,
    result TEXT,
    description TEXT,
    payload TEXT
  ) STRICT;
  CREATE INDEX tasks_by_state ON tasks (state);
  CREATE INDEX tasks_by_start ON tasks (start_at) WHERE start_at IS NOT NULL;
  CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;
  CREATE INDEX tasks_by_sprint ON tasks (sprint) WHERE sprint IS NOT NULL;
  CREATE TABLE sprints (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    goal TEXT,
    created_at INTEGER NOT NULL,
    completed_at INTEGER,
    carried_over INTEGER NOT NULL,
    pruned_tasks INTEGER NOT NULL DEFAULT 0,
    pruned_done INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (project, name)
  ) STRICT;
  CREATE TABLE schedules (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    cron TEXT NOT NULL,
    timezone TEXT NOT NULL,
    task TEXT NOT NULL,
    next_at INTEGER,
    creator TEXT,
    skip_if_open INTEGER NOT NULL DEFAULT 0,
    last_task INTEGER,
    PRIMARY KEY (project, name)
  ) STRICT;
  CREATE TABLE task_waits (
    project TEXT NOT NULL,
    address TEXT NOT NULL,
    capabilities TEXT NOT NULL,
    labels TEXT NOT NULL,
    PRIMARY KEY (project, address)
  ) STRICT;
  CREATE TABLE untold_losses (owner TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (owner, key)) STRICT;
  CREATE TABLE saved_searches (name TEXT PRIMARY KEY, query TEXT NOT NULL, project TEXT) STRICT;
  CREATE TABLE task_index_marks (project TEXT PRIMARY KEY, indexed_to INTEGER NOT NULL) STRICT;
  -- A unique key outlives its task. These two are set then, and a repeat is answered with them.
  ALTER TABLE task_unique_keys ADD COLUMN last_state TEXT;
  ALTER TABLE task_unique_keys ADD COLUMN last_revision INTEGER;
`;

/** Format 1 had [number, revision, state, kind, priority, title, createdAt, age, other fields]. */
const TASKS = `
  WITH old AS (SELECT id, task, task -> 8 AS other FROM old_tasks)
  INSERT INTO tasks SELECT
    old.id, projects.key, task ->> 0, task ->> 2, other ->> 'holder', task ->> 5, task ->> 3,
    task ->> 4, other ->> 'assignee', other -> 'labels', other ->> 'parent', other ->> 'sprint',
    other ->> 'startAt', other ->> 'failures', other ->> 'creator', task ->> 6,
    (task ->> 6) + (task ->> 7), task ->> 1,
    json_remove(other, '$.holder', '$.assignee', '$.labels', '$.parent', '$.sprint', '$.startAt',
      '$.failures', '$.creator', '$.reason', '$.worker', '$.evidence', '$.result', '$.description',
      '$.payload', '$.request'),
    other ->> 'reason', other ->> 'worker', other ->> 'evidence', other -> 'result',
    other ->> 'description', other -> 'payload'
  FROM old CROSS JOIN projects ON projects.id = old.id >> 32;
`;

/** Finishing a task left its row as it was, and added [revision, age, the fields of its end]. */
const FINISHED_TASKS = `
  UPDATE tasks SET state = 'done', holder = NULL,
    revision = outcome ->> 0, updated_at = created_at + (outcome ->> 1),
    reason = outcome ->> '$[2].reason', worker = outcome ->> '$[2].worker',
    evidence = outcome ->> '$[2].evidence', result = outcome -> '$[2].result'
  FROM task_outcomes WHERE task_outcomes.id = tasks.id;
`;

/** The start of a lease might be written only as its claim, while the row still read as ready. */
const LEASED_TASKS = `
  UPDATE tasks SET state = 'in_progress', holder = claim.owner, revision = revision + 1,
    updated_at = claim.claimed_at
  FROM local_holdings AS claim
  WHERE state = 'ready' AND claim.key = 'task:' || project || '-' || number AND NOT claim.lapsed;
`;

/** Format 1 kept these apart from the waiters of claims, with tickets by project and no time of joining. */
const WAITERS = `
  INSERT INTO local_waiters SELECT
    'tasks:' || (value ->> 'project'), 'task:' || (value ->> 'project'), NULL, value ->> 'address',
    'work', value ->> 'ttlMs', row_number() OVER (ORDER BY value ->> 'ticket'),
    (value ->> 'expiresAt') - 7200000, value ->> 'expiresAt'
  FROM old_records WHERE kind = 'task waiter';
`;

/** Format 1's unsent notices to other servers. They name a lease `task:AG-2@home`, and a wait `task:AG@home`. */
const LOSSES = `
  INSERT OR IGNORE INTO untold_losses
  SELECT owner, iif(instr(name, '-'), 'task:', 'tasks:') || name FROM (
    SELECT owner, substr(resource, 6, instr(resource || '@', '@') - 6) AS name FROM (
      SELECT value ->> 'to' AS owner, value ->> '$.draft.fields.resource' AS resource
      FROM old_records WHERE kind = 'notice' AND value ->> '$.draft.kind' = 'release'));
`;

/** An origin is not random here, so that a backup of format 1 has the same project as the home that it was made of. */
const ORIGINS = `
  UPDATE projects SET rank = id, origin = key || '-' || coalesce(
    (SELECT created_at FROM tasks WHERE id = (projects.id << 32) + 1), hex(randomblob(8)));
`;

/** Format 1 indexed a run of Chinese, say, as one word. Text beyond Latin is indexed again. */
const INDEX_UNSPACED_SCRIPTS = `
  INSERT INTO tasks_to_index (ids)
    SELECT json_group_array(rowid) FROM task_text
    WHERE title || body GLOB '*[' || char(0x300) || '-' || char(0x10FFFF) || ']*'
    GROUP BY rowid / 256;
`;

/** All in SQL, so that no later change of the rules can alter what a task of format 1 becomes. */
export function upgradeBoard(db: Database): void {
  db.exec(SCHEMA);
  copyRecords(db, "project", "projects");
  copyRecords(db, "project", "task_index_marks", { project: "id" });
  copyRecords(db, "sprint", "sprints");
  copyRecords(db, "schedule", "schedules");
  copyRecords(db, "task waiter", "task_waits");
  copyRecords(db, "search", "saved_searches", { name: "id" });
  db.exec(TASKS + FINISHED_TASKS + LEASED_TASKS + WAITERS + LOSSES);
  db.exec(ORIGINS + INDEX_UNSPACED_SCRIPTS);
  db.exec("DROP TABLE old_tasks; DROP TABLE task_places; DROP TABLE task_outcomes");
}
