import { isRemote } from "../../packages/base/core/index.ts";
import type { Conversations } from "../agents/index.ts";
import type { Keys } from "../api/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { Board } from "../board/index.ts";
import type { Streams } from "../events/index.ts";
import { isAskToRole, type Mailbox, type Message } from "../messages/index.ts";

const ROWS_PER_STEP = 100;

export interface PruneNeeds extends Foundation {
  board: Board;
  threads: Threads;
  mailbox: Mailbox;
  streams: Streams;
  keys: Keys;
  conversations: Conversations;
}

interface Job {
  services: PruneNeeds;
  /** What has not changed since this moment is old. */
  before: number;
  dryRun: boolean;
  /** Counts the old messages that stay. */
  needed: number;
}

/** Yields how many it deleted, or would have, after each short step. Anything may change in between. */
export type PruneSteps = Generator<number, void>;

export function* pruneMessages(job: Job): PruneSteps {
  const { store, mailbox, streams } = job.services;
  const sql = `SELECT * FROM messages INDEXED BY messages_by_time
    WHERE (created_at, id) > (?, ?) AND created_at < ? ORDER BY created_at, id LIMIT ?`;
  for (let after = [0, 0]; ; ) {
    const read = store.all<Message>(sql, ...after, job.before, ROWS_PER_STEP);
    const last = read.at(-1);
    if (!last) return;
    after = [last.created_at, last.id];
    const old = read.filter((message) => lastChangeOf(message) < job.before);
    const prunable = old.filter((message) => !isNeeded(job, message));
    job.needed += old.length - prunable.length;
    if (!job.dryRun && prunable.length > 0) {
      const failed = prunable.filter(({ failed_at }) => failed_at !== null);
      if (failed.length > 0) streams.deadLetters.dropFor(failed.map(({ id }) => id));
      mailbox.delete(prunable);
    }
    yield prunable.length;
  }
}

function lastChangeOf({ delivered_at, read_at, answered_at, failed_at }: Message): number {
  return Math.max(delivered_at ?? 0, read_at ?? 0, answered_at ?? 0, failed_at ?? 0);
}

function isNeeded(job: Job, message: Message): boolean {
  const { uid, ack_required, answered_at, delivered_at, failed_at, receipt_due } = message;
  if (receipt_due !== null || (ack_required && answered_at === null)) return true;
  if (delivered_at === null && (failed_at === null || mayComeBack(job, message))) return true;
  // A repeat of a send whose outcome was unknown is answered from this copy.
  return uid !== null && !!job.services.store.get("SELECT 1 FROM unsure_sends WHERE uid = ?", uid);
}

/** Whether a message that failed could still reach its recipient, by a retry of its dead letter. */
function mayComeBack({ services: { threads } }: Job, message: Message): boolean {
  const { recipient } = message;
  if (isAskToRole(message)) return false;
  return isRemote(recipient) || (threads.get(recipient)?.state ?? "deleted") !== "deleted";
}

/** Both tables behind `claim_history`. Live claims, and the last fencing token, are elsewhere. */
export function* pruneClaims({ services: { store }, before, dryRun }: Job): PruneSteps {
  for (const table of ["newly_ended_claims", "ended_claims"]) {
    const old = `FROM ${table} WHERE ended_at < ?`;
    if (dryRun) {
      yield store.get<{ n: number }>(`SELECT count(*) AS n ${old}`, before)?.n ?? 0;
      continue;
    }
    const sql = `DELETE FROM ${table} WHERE rowid IN (SELECT rowid ${old} LIMIT ?) RETURNING 1`;
    for (let deleted = ROWS_PER_STEP; deleted === ROWS_PER_STEP; ) {
      deleted = store.change(sql, before, ROWS_PER_STEP).length;
      yield deleted;
    }
  }
}

/** The record of a deleted thread is what refuses its keys and its agent, so it outlasts those. */
export function* pruneThreads({ services, before, dryRun }: Job): PruneSteps {
  const { store, threads, keys, conversations, mailbox } = services;
  const keyed = new Set(keys.list().map(({ thread }) => thread));
  const isNeeded = (name: string): boolean =>
    keyed.has(name) || !!conversations.on(name) || mailbox.waitingFor(name, 1).length > 0;
  const sql = `SELECT name FROM threads
    WHERE name > ? AND state = 'deleted' AND changed_at < ? ORDER BY name LIMIT ?`;
  for (let after: string | undefined = ""; after !== undefined; ) {
    const names: string[] = store
      .all<{ name: string }>(sql, after, before, ROWS_PER_STEP)
      .map(({ name }) => name);
    after = names.at(-1);
    const prunable = names.filter((name) => !isNeeded(name));
    if (!dryRun) for (const name of prunable) threads.forget(name);
    yield prunable.length;
  }
}
