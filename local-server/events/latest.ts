import type { Entry } from "../../packages/base/protocol/envelope.ts";
import type { Store } from "../store/store.ts";
import { entryOf, type Line, PAGE_CHARS } from "./line.ts";

/** Past this many pairs of type and session, the one that has been quiet longest is dropped. */
const MOST_TOPICS = 10_000;
const LISTED_CHARS = 8 * PAGE_CHARS;

/** The latest published event of each type and session. It is a copy, so it outlives retention. */
export class Latest {
  /** Quietest first. */
  private readonly topics: Set<string>;
  private readonly unwritten = new Map<string, Line>();

  constructor(private readonly store: Store) {
    const rows = store.all<{ topic: string }>("SELECT topic FROM latest_events ORDER BY id");
    this.topics = new Set(rows.map(({ topic }) => topic));
  }

  get count(): number {
    return this.topics.size;
  }

  note(type: string, session: string | undefined, line: Line): void {
    this.unwritten.set(`${type} ${session?.toWellFormed() ?? ""}`, line);
    this.store.beforeCommit(this.write);
  }

  /** Newest first. */
  list(limit: number): Entry[] {
    this.write();
    const sql = `SELECT id, line AS text FROM latest_events WHERE id < ? ORDER BY id DESC LIMIT 32`;
    const entries: Entry[] = [];
    for (let chars = 0; entries.length < limit && chars < LISTED_CHARS; ) {
      const lines = this.store.all<Line>(sql, entries.at(-1)?.stream_id ?? Number.MAX_SAFE_INTEGER);
      if (lines.length === 0) break;
      for (const line of lines) {
        entries.push(entryOf(line));
        chars += line.text.length;
      }
    }
    return entries.slice(0, limit);
  }

  private readonly write = (): void => {
    const { store, topics } = this;
    for (const [topic, { id, text }] of this.unwritten) {
      store.run("REPLACE INTO latest_events VALUES (?, ?, ?)", id, topic, text);
      topics.delete(topic);
      topics.add(topic);
    }
    this.unwritten.clear();
    for (const topic of topics) {
      if (topics.size <= MOST_TOPICS) break;
      store.run("DELETE FROM latest_events WHERE topic = ?", topic);
      topics.delete(topic);
    }
  };
}
