import type { StreamName } from "../../packages/base/protocol/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Store } from "../store/index.ts";
import type { EntryRow } from "./entry.ts";
import type { GroupRecord } from "./group.ts";
import type { Stream } from "./stream.ts";

/** Past this many, the oldest is dropped. */
const KEPT = 100_000;
const ADDED = "bus.deadletter.added";

/** It has a copy of the entry's columns, unless retention had dropped the entry by then. */
export type DeadEntryRow = {
  message_id: null;
  stream: StreamName;
  group_name: string;
  stream_id: number;
  tries: number;
} & (Omit<EntryRow, "id"> | { type: null });

export type DeadRow = { id: number; died_at: number } & ({ message_id: number } | DeadEntryRow);

/** The highest id that is used. SQLite keeps it, for AUTOINCREMENT. */
export function lastDeadLetter(store: Store): number {
  const sql = "SELECT seq FROM sqlite_sequence WHERE name = 'dead_letters'";
  return store.get<{ seq: number }>(sql)?.seq ?? 0;
}

/** Entries that a group never acked, and messages that could not be delivered. */
export class DeadLetters {
  count: number;

  constructor(
    private readonly base: Foundation,
    private readonly events: Stream,
  ) {
    this.count = base.store.get<{ n: number }>("SELECT count(*) AS n FROM dead_letters")?.n ?? 0;
  }

  addMessage(messageId: number): void {
    this.insert({ message_id: messageId });
  }

  addEntry(of: GroupRecord, stream_id: number, tries: number, entry: EntryRow | undefined): void {
    const { stream, name: group } = of;
    const { id: _, ...copy } = entry ?? {};
    const id = this.insert({ stream, group_name: group, stream_id, tries, ...copy });
    // Or a group that acks nothing would feed on news of its own dead letters for ever.
    if (entry?.type !== ADDED) this.events.record(ADDED, null, { id, stream, group, stream_id });
  }

  /** The newest one with an id below `id`. With `party`, a message must be from it or to it. */
  before(id: number, party: string | null): DeadRow | undefined {
    const sql = `SELECT * FROM dead_letters WHERE id < @id AND (@party IS NULL OR message_id IS NULL
      OR (SELECT @party IN (sender, recipient) FROM messages WHERE messages.id = message_id))
      ORDER BY id DESC LIMIT 1`;
    return this.base.store.get<DeadRow>(sql, { id, party });
  }

  oldest(): DeadRow | undefined {
    return this.base.store.get<DeadRow>("SELECT * FROM dead_letters ORDER BY id LIMIT 1");
  }

  retried(id: number): void {
    this.base.store.run("DELETE FROM dead_letters WHERE id = ?", id);
    this.count--;
    this.events.record("bus.deadletter.retried", null, { id });
  }

  /** Gives up on one, or with null on all. Returns how many those were. */
  drop(id: number | null): number {
    const [lowest, highest] = [id ?? 0, id ?? Number.MAX_SAFE_INTEGER];
    const sql = "DELETE FROM dead_letters WHERE id BETWEEN ? AND ? RETURNING 1";
    const count = this.base.store.change(sql, lowest, highest).length;
    this.count -= count;
    if (count > 0) this.events.record("bus.deadletter.dropped", null, { id, count });
    return count;
  }

  /** Counts the ids up to `id` as used. */
  skipPast(id: number): void {
    const { store } = this.base;
    store.run("DELETE FROM sqlite_sequence WHERE name = 'dead_letters'");
    store.run("INSERT INTO sqlite_sequence VALUES ('dead_letters', CAST(? AS INTEGER))", id);
  }

  /** For messages that are about to be deleted. */
  dropFor(messageIds: number[]): void {
    const sql =
      "DELETE FROM dead_letters WHERE message_id IN (SELECT value FROM json_each(?)) RETURNING 1";
    this.count -= this.base.store.change(sql, JSON.stringify(messageIds)).length;
  }

  private insert(columns: Record<string, unknown>): number {
    const { store, clock } = this.base;
    const names = Object.keys(columns);
    const sql = `INSERT INTO dead_letters (died_at, ${names}) VALUES (?, ${names.map(() => "?")})`;
    const id = store.run(sql, clock.wall(), ...Object.values(columns));
    if (this.count < KEPT) this.count++;
    else store.run("DELETE FROM dead_letters WHERE id = (SELECT min(id) FROM dead_letters)");
    return id;
  }
}
