import type { Database } from "../../../packages/base/system/sqlite.ts";

/** Format 1 indexed a run of Chinese, say, as one word. Text beyond Latin is indexed again. */
const INDEX_UNSPACED_SCRIPTS = `
  INSERT INTO tasks_to_index (ids)
    SELECT json_group_array(rowid) FROM task_text
    WHERE title || body GLOB '*[' || char(0x300) || '-' || char(0x10FFFF) || ']*'
    GROUP BY rowid / 256;
`;

/** A unique key outlives its task. These two are set then, and are what a repeat is answered with. */
const KEEP_UNIQUE_KEYS = `
  ALTER TABLE task_unique_keys ADD COLUMN last_state TEXT;
  ALTER TABLE task_unique_keys ADD COLUMN last_revision INTEGER;
`;

export function upgradeBoard(db: Database): void {
  db.exec(INDEX_UNSPACED_SCRIPTS);
  db.exec(KEEP_UNIQUE_KEYS);
}
