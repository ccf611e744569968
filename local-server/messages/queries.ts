import type { Store } from "../store/store.ts";
import type { Message } from "./rows.ts";

export interface Filter {
  /** A ref's key, and the ref as typed. */
  refs: [string, string] | undefined;
  sender: string | undefined;
  recipient: string | undefined;
  kind: string | undefined;
  since: number | undefined;
}

/** The filter as SQL, with the index of its most telling part. */
function toSql({ refs, sender, recipient, kind, since }: Filter): {
  where: string;
  values: unknown[];
  index: string;
} {
  const parts = [
    {
      value: refs?.[0],
      test: refs?.[0] === refs?.[1] ? "ref_key = ?" : "ref_key IN (?, ?)",
      index: "ref",
    },
    { value: sender, test: "sender = ?", index: "sender" },
    { value: recipient, test: "recipient = ?", index: "recipient" },
    { value: kind, test: "kind = ?", index: "kind" },
    { value: since ?? 0, test: "created_at >= ?", index: "time" },
  ].filter(({ value }) => value !== undefined);
  return {
    where: parts.map(({ test }) => test).join(" AND "),
    values: parts.flatMap(({ value, index }): unknown[] =>
      index === "ref" ? [...new Set(refs)] : [value],
    ),
    index: `messages_by_${parts[0]?.index}`,
  };
}

/** The newest matches, newest first. */
export function newest(store: Store, filter: Filter, limit: number): Message[] {
  const { where, values, index } = toSql(filter);
  const sql = `SELECT * FROM messages INDEXED BY ${index} WHERE ${where} ORDER BY created_at DESC, id DESC LIMIT ?`;
  return store.all<Message>(sql, ...values, limit);
}

/** The oldest matches that `thread` has not read, delivered or not. */
export function oldestUnread(
  store: Store,
  thread: string,
  filter: Filter,
  limit: number,
): Message[] {
  const { where, values } = toSql(filter);
  const sql = `
    SELECT * FROM messages INDEXED BY messages_delivered_unread
      WHERE recipient = ? AND delivered_at IS NOT NULL AND read_at IS NULL AND ${where}
    UNION ALL
    SELECT * FROM messages INDEXED BY messages_waiting
      WHERE recipient = ? AND delivered_at IS NULL AND failed_at IS NULL AND ${where}
    ORDER BY id LIMIT ?`;
  return store.all<Message>(sql, thread, ...values, thread, ...values, limit);
}

const OPEN_ASKS =
  "messages INDEXED BY messages_open WHERE ack_required = 1 AND answered_at IS NULL";

/** Oldest first. With `party`, only those that it sent or was sent. */
export function openAsks(
  store: Store,
  madeBy: number,
  party: string | null,
  limit: number,
): Message[] {
  const sql = `SELECT * FROM ${OPEN_ASKS} AND created_at <= @madeBy
    AND (@party IS NULL OR @party IN (sender, recipient)) ORDER BY created_at, id LIMIT @limit`;
  return store.all<Message>(sql, { madeBy, party, limit });
}

function count(store: Store, from: string): number {
  return store.get<{ n: number }>(`SELECT count(*) AS n FROM ${from}`)?.n ?? 0;
}

export function countOpenAsks(store: Store): number {
  return count(store, OPEN_ASKS);
}

export function countMessages(store: Store): { undelivered: number; unanswered: number } {
  const waiting =
    "messages INDEXED BY messages_waiting WHERE delivered_at IS NULL AND failed_at IS NULL";
  return { undelivered: count(store, waiting), unanswered: countOpenAsks(store) };
}
