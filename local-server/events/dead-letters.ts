import { timestamp } from "../../packages/base/core/text.ts";
import type { StreamName } from "../../packages/base/protocol/envelope.ts";
import type { DeadLetter } from "../../packages/base/protocol/operations/events.ts";
import type { Foundation } from "../base/foundation.ts";
import { type Message, toRow } from "../messages/rows.ts";
import type { Store } from "../store/store.ts";
import type { GroupRecord } from "./group.ts";
import { entryOf, fieldsOf } from "./line.ts";
import type { Stream } from "./stream.ts";

/** Past this many, the oldest is dropped. */
const KEPT = 100_000;
const ADDED = "bus.deadletter.added";

export type DeadRow = { id: number; died_at: number } & (
  | { message_id: number }
  | {
      message_id: null;
      stream: StreamName;
      group_name: string;
      stream_id: number;
      tries: number;
      line: string | null;
    }
);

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

  addMessage(id: number): void {
    this.insert(id, null, null, null, null, null);
  }

  addEntry(group: GroupRecord, streamId: number, tries: number, text: string | undefined): void {
    const { stream, name } = group;
    const id = this.insert(null, stream, name, streamId, tries, text ?? null);
    // Or a group that acks nothing would feed on news of its own dead letters for ever.
    if (text !== undefined && fieldsOf({ id: streamId, text })[1] === ADDED) return;
    this.events.record(ADDED, null, { id, stream, group: name, stream_id: streamId });
  }

  /** The newest one with an id below `id`. */
  before(id: number): DeadRow | undefined {
    const sql = "SELECT * FROM dead_letters WHERE id < ? ORDER BY id DESC LIMIT 1";
    return this.base.store.get<DeadRow>(sql, id);
  }

  retried(id: number): void {
    this.base.store.run("DELETE FROM dead_letters WHERE id = ?", id);
    this.count--;
    this.events.record("bus.deadletter.retried", null, { id });
  }

  /** Counts the ids up to `id` as used. */
  skipPast(id: number): void {
    this.base.store.run("DELETE FROM sqlite_sequence WHERE name = 'dead_letters'");
    this.base.store.run(
      "INSERT INTO sqlite_sequence VALUES ('dead_letters', CAST(? AS INTEGER))",
      id,
    );
  }

  /** For messages that are about to be deleted. */
  dropFor(messageIds: number[]): void {
    const sql =
      "DELETE FROM dead_letters WHERE message_id IN (SELECT value FROM json_each(?)) RETURNING 1";
    this.count -= this.base.store.change(sql, JSON.stringify(messageIds)).length;
  }

  messageOf({ message_id }: { message_id: number }): Message {
    const message = this.base.store.get<Message>("SELECT * FROM messages WHERE id = ?", message_id);
    if (!message) throw new Error(`a dead letter names message ${message_id}, which is missing`);
    return message;
  }

  view(row: DeadRow): DeadLetter {
    const head = { id: row.id, died: timestamp(row.died_at) };
    if (row.message_id !== null) {
      return { ...head, kind: "message", message: toRow(this.messageOf(row)) };
    }
    const { stream, group_name: group, stream_id, tries, line } = row;
    const envelope = line === null ? null : entryOf({ id: stream_id, text: line }).envelope;
    return { ...head, kind: "entry", stream, group, stream_id, tries, envelope };
  }

  private insert(...values: (string | number | null)[]): number {
    const { store, clock } = this.base;
    const sql = "INSERT INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
    const id = store.run(sql, clock.wall(), ...values);
    if (this.count < KEPT) this.count++;
    else store.run("DELETE FROM dead_letters WHERE id = (SELECT min(id) FROM dead_letters)");
    return id;
  }
}
