import { isRemote } from "../../packages/base/core/names.ts";
import type { Message } from "../messages/rows.ts";
import { type Job, ROWS_PER_STEP, type Steps } from "./job.ts";

/** `onNeeded` hears of each old message that stays. */
export function* pruneMessages(job: Job, onNeeded: () => void): Steps {
  const { store, mailbox, streams } = job.services;
  const sql = `SELECT * FROM messages INDEXED BY messages_by_time
    WHERE (created_at, id) > (?, ?) AND created_at < ? ORDER BY created_at, id LIMIT ?`;
  for (let after = [0, 0]; ; ) {
    const read = store.all<Message>(sql, ...after, job.before, ROWS_PER_STEP);
    const last = read.at(-1);
    if (!last) return;
    after = [last.created_at, last.id];
    const prunable: Message[] = [];
    for (const message of read.filter((one) => lastChangeOf(one) < job.before)) {
      if (isNeeded(job, message)) onNeeded();
      else prunable.push(message);
    }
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
function mayComeBack({ services: { threads } }: Job, { recipient }: Message): boolean {
  return isRemote(recipient) || (threads.get(recipient)?.state ?? "deleted") !== "deleted";
}
