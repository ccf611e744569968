import { durationOf, type Holding, type Notice } from "../claims/index.ts";
import { formatDuration, quoteValue, timestamp } from "../index.ts";
import type { Content } from "../messages/index.ts";
import { type Actor, addressAs, keyAs, projectAs } from "./actor.ts";
import type { NoticeType, TaskNotice } from "./records.ts";

// The board's messages. They are worded on their reader's server, which knows how it writes names.

interface Wording {
  says(by: string | null): string;
  /** The command that it suggests, after `bus task`. */
  next(key: string): string;
}

const from = (by: string | null): string => (by === null ? "" : ` by ${by}`);

const WORDINGS: Record<NoticeType, Wording> = {
  failed: {
    says: (): string => "FAILED for good, and holds up what waits for it",
    next: (key: string): string => `retry ${key}`,
  },
  blocked: {
    says: (by: string | null): string => `BLOCKED${from(by)}, until someone moves it`,
    next: (key: string): string => `move ${key} ready`,
  },
  in_review: {
    says: (by: string | null): string => `AWAITS REVIEW, handed in${from(by)}`,
    next: (key: string): string => `show ${key}`,
  },
  cancelled: {
    says: (by: string | null): string => `CANCELLED${from(by)}`,
    next: (key: string): string => `show ${key}`,
  },
  unassigned: {
    says: (by: string | null): string => `UNASSIGNED, because ${by} has gone. Anyone may take it`,
    next: (key: string): string => `assign ${key} --to THREAD`,
  },
  assigned: {
    says: (by: string | null): string => `ASSIGNED to you${from(by)}. Nobody else can take it`,
    next: (key: string): string => `take ${key}`,
  },
  ready: {
    says: (): string => "READY, and assigned to you",
    next: (key: string): string => `take ${key}`,
  },
};

export function messageFor(notice: TaskNotice, reader: Actor): Content {
  const { type, project, tasks, count, schedule } = notice;
  const key = tasks[0] && keyAs(reader, project, tasks[0].number);
  const ref = key ? `task:${key}` : null;
  const { says, next } = WORDINGS[type];
  const lines = [`${says(notice.by && addressAs(reader, notice.by))}:`];
  for (const { number, title, reason } of tasks) {
    const why = reason === undefined ? "" : ` (reason: ${quoteValue(reason)})`;
    lines.push(`${keyAs(reader, project, number)} ${quoteValue(title)}${why}`);
  }
  if (count > tasks.length) lines.push(`and ${count - tasks.length} more`);
  if (schedule)
    lines.push(`each task of the schedule ${schedule} in ${projectAs(reader, project)}`);
  if (key) lines.push(`Try: ${reader.program} task ${next(key)}`);
  return { kind: "note", ref, fields: {}, body: lines.join("\n") };
}

/** For a lease that its holder did not take itself, on the task that it knows as `key`. */
export function grantNotice(holding: Holding, key: string, program: string): Notice {
  const { token, ticket, ttlMs, expiresAt, reason: title } = holding;
  const reason =
    `GRANTED to you${ticket > 0 ? " from the wait list" : ""}, until ${timestamp(expiresAt)} (token ${token}). ` +
    `Confirm it with: ${program} task take ${key} --ttl ${formatDuration(ttlMs)} ` +
    `and finish with: ${program} task done ${key}. Its title: ${quoteValue(title)}`;
  const ttl = formatDuration(durationOf(holding));
  return { kind: "claim", delivery: "imm", fields: { resource: `task:${key}`, ttl, reason } };
}
