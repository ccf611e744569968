import { ignoresCase } from "../../packages/base/core/resources/index.ts";
import type { Store } from "../store/index.ts";
import { type Message, WAITING } from "./rows.ts";

export interface Filter {
  /** The keys that a ref may have. */
  refs: string[] | undefined;
  sender: string | undefined;
  recipient: string | undefined;
  kind: string | undefined;
  since: number | undefined;
  before: Message | undefined;
}

/** Counting this far into an index is quick, and tells a rare value from a common one. */
const PROBE_ROWS = 500;
const MOST_NAMESAKES = 100;

interface Condition {
  test: string;
  values: unknown[];
  index: string;
}

/** SQLite folds only ASCII, so a task's key in another alphabet is sought in both cases too. */
function casesOf(key: string): string[] {
  if (!ignoresCase(key) || /^[ -~]*$/.test(key)) return [key];
  return [key, key.toLowerCase(), key.toUpperCase()];
}

/** The index ignores letter case. That is right for a task's key, and any other is compared again. */
function aboutOneOf(refs: string[]): Condition {
  const keys = [...new Set(refs.flatMap(casesOf))];
  const oneOf = `IN (${keys.map(() => "?")})`;
  const test = `ref_key IS NOT NULL AND ref_key COLLATE NOCASE ${oneOf}
    AND (ref_key GLOB 'task:*' OR ref_key ${oneOf})`;
  return { test, values: [...keys, ...keys], index: "messages_by_ref" };
}

/** The keys of the files that messages are about, in any repository, whose paths end in `path`. */
export function pathKeysEndingIn(store: Store, path: string): string[] {
  const sql = `SELECT DISTINCT ref_key AS key FROM messages INDEXED BY messages_by_ref
    WHERE ref_key IS NOT NULL AND ref_key COLLATE NOCASE BETWEEN 'path:' AND 'path;'
    AND substr(ref_key, -length(@path) - 1) COLLATE NOCASE IN ('/' || @path, ':' || @path)
    LIMIT ${MOST_NAMESAKES}`;
  return store.all<{ key: string }>(sql, { path }).map(({ key }) => key);
}

/** The keys of the pull requests with this number that messages are about, in any repository. */
export function pullRequestKeys(store: Store, number: string): string[] {
  const sql = `SELECT DISTINCT ref_key AS key FROM messages INDEXED BY messages_by_ref
    WHERE ref_key IS NOT NULL AND ref_key COLLATE NOCASE BETWEEN 'pr:' AND 'pr;'
    AND ref_key GLOB '*#' || ? LIMIT ${MOST_NAMESAKES}`;
  return store.all<{ key: string }>(sql, number).map(({ key }) => key);
}

/** The other keys of a shared task, which is written with its server and without. */
export function taskKeysLike(store: Store, key: string): string[] {
  if (key.includes("@")) return [key.slice(0, key.lastIndexOf("@"))];
  const sql = `SELECT DISTINCT ref_key AS key FROM messages INDEXED BY messages_by_ref
    WHERE ref_key IS NOT NULL AND ref_key COLLATE NOCASE BETWEEN @key || '@' AND @key || '@~'
    LIMIT ${MOST_NAMESAKES}`;
  return store.all<{ key: string }>(sql, { key }).map((row) => row.key);
}

function conditionsOf({ refs, sender, recipient, kind, since, before }: Filter): Condition[] {
  return [
    aboutOneOf(refs ?? []),
    { test: "recipient = ?", values: [recipient], index: "messages_by_recipient" },
    { test: "sender = ?", values: [sender], index: "messages_by_sender" },
    { test: "kind = ?", values: [kind], index: "messages_by_kind" },
    { test: "created_at >= ?", values: [since], index: "messages_by_time" },
    {
      test: "(created_at, id) < (?, ?)",
      values: [before?.created_at, before?.id],
      index: "messages_by_time",
    },
  ].filter(({ values }) => values[0] !== undefined);
}

function allOf(conditions: Condition[]): { where: string; values: unknown[] } {
  const where = conditions.map(({ test }) => test).join(" AND ") || "TRUE";
  return { where, values: conditions.flatMap(({ values }) => values) };
}

/** The index of the rarest condition. SQLite keeps no counts by value, and so cannot choose it. */
function bestIndex(store: Store, conditions: Condition[]): string {
  const matches = ({ test, values, index }: Condition): number => {
    const sql = `SELECT count(*) AS n FROM (SELECT 1 FROM messages INDEXED BY ${index} WHERE ${test} LIMIT ${PROBE_ROWS})`;
    return conditions.length === 1 ? 0 : (store.get<{ n: number }>(sql, ...values)?.n ?? 0);
  };
  const [rarest] = conditions
    .map((condition) => ({ ...condition, n: matches(condition) }))
    .sort((a, b) => a.n - b.n);
  return rarest?.index ?? "messages_by_time";
}

/** The newest matches, newest first. */
export function newest(store: Store, filter: Filter, limit: number): Message[] {
  const conditions = conditionsOf(filter);
  const { where, values } = allOf(conditions);
  const sql = `SELECT * FROM messages INDEXED BY ${bestIndex(store, conditions)}
    WHERE ${where} ORDER BY created_at DESC, id DESC LIMIT ?`;
  return store.all<Message>(sql, ...values, limit);
}

/** Like `newest`, of the messages that `party` sent or was sent. Each side has its index. */
export function newestOf(store: Store, party: string, filter: Filter, limit: number): Message[] {
  const found = (["sender", "recipient"] as const)
    .filter((side) => (filter[side] ?? party) === party)
    .flatMap((side) => newest(store, { ...filter, [side]: party }, limit));
  return [...new Map(found.map((message) => [message.id, message])).values()]
    .sort((a, b) => b.created_at - a.created_at || b.id - a.id)
    .slice(0, limit);
}

/** The oldest matches that `thread` has not read, delivered or not. */
export function oldestUnread(
  store: Store,
  thread: string,
  filter: Filter,
  limit: number,
): Message[] {
  const { where, values } = allOf(conditionsOf(filter));
  const sql = `
    SELECT * FROM messages INDEXED BY messages_delivered_unread
      WHERE recipient = ? AND delivered_at IS NOT NULL AND read_at IS NULL AND ${where}
    UNION ALL
    SELECT * FROM messages INDEXED BY messages_waiting
      WHERE recipient = ? AND ${WAITING} AND ${where}
    ORDER BY id LIMIT ?`;
  return store.all<Message>(sql, thread, ...values, thread, ...values, limit);
}

/** Oldest first. With `party`, only those that it sent or was sent. */
export function openAsks(
  store: Store,
  madeBy: number,
  party: string | null,
  limit: number,
): Message[] {
  const sql = `SELECT * FROM messages INDEXED BY messages_open
    WHERE ack_required = 1 AND answered_at IS NULL AND created_at <= @madeBy
    AND (@party IS NULL OR @party IN (sender, recipient)) ORDER BY created_at, id LIMIT @limit`;
  return store.all<Message>(sql, { madeBy, party, limit });
}

/** How many messages wait for `thread`. Counting stops at a thousand. */
export function countWaiting(store: Store, thread: string): number {
  const sql = `SELECT count(*) AS n FROM (SELECT 1 FROM messages INDEXED BY messages_waiting
    WHERE recipient = ? AND ${WAITING} LIMIT 1000)`;
  return store.get<{ n: number }>(sql, thread)?.n ?? 0;
}

type Counts = Record<"undelivered" | "unanswered", number>;

export function countMessages(store: Store): Counts {
  return store.get<Counts>("SELECT * FROM message_counts") ?? { undelivered: 0, unanswered: 0 };
}
