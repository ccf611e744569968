import type { Entry } from "../../packages/base/protocol/index.ts";
import type { Store } from "../store/index.ts";
import { charsOf, type EntryRow, entryOf, PAGE_CHARS } from "./entry.ts";

/** Past this many topics, the one that has been quiet longest is dropped. */
const MOST_TOPICS = 10_000;
const LISTED_CHARS = 8 * PAGE_CHARS;

/** The latest published event of each topic: a type and a session. It is a copy, so it outlives retention. */
export class Latest {
  /** Quietest first. */
  private readonly topics: Set<string>;
  private readonly unwritten = new Map<string, EntryRow>();

  constructor(private readonly store: Store) {
    const rows = store.all<{ topic: string }>("SELECT topic FROM latest_events ORDER BY id");
    this.topics = new Set(rows.map(({ topic }) => topic));
  }

  get count(): number {
    return this.topics.size;
  }

  note(row: EntryRow, session: string | undefined): void {
    this.unwritten.set(`${row.type} ${session?.toWellFormed() ?? ""}`, row);
    this.store.beforeCommit(this.write);
  }

  /** Newest first. */
  list(limit: number): Entry[] {
    this.write();
    const entries: Entry[] = [];
    let chars = 0;
    for (const row of this.store.each<EntryRow>("SELECT * FROM latest_events ORDER BY id DESC")) {
      if (entries.length === limit || chars >= LISTED_CHARS) break;
      entries.push(entryOf(row));
      chars += charsOf(row);
    }
    return entries;
  }

  private readonly write = (): void => {
    const { store, topics } = this;
    const sql = "REPLACE INTO latest_events VALUES (?, ?, ?, ?, ?, ?, ?)";
    for (const [topic, { id, at, type, ref, payload, origin }] of this.unwritten) {
      store.run(sql, id, topic, at, type, ref, payload, origin);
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
