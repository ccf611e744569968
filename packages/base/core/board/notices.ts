import type { Notice } from "../claims/notices.ts";
import type { Holding } from "../claims/records.ts";
import { formatDuration } from "../duration.ts";
import { timestamp } from "../text.ts";
import { type Actor, keyAs, projectAs } from "./actor.ts";
import type { Task } from "./task.ts";

/** Wakes a waiter with a task. Its lease is short if it asked for more than a grant may run. */
export function grantNotice(
  waiter: Actor,
  project: string,
  task: Task,
  lease: Holding,
  wantedMs: number,
): Notice {
  const key = keyAs(waiter, project, task.number);
  const command = (verb: string): string => `${waiter.program} task ${verb} ${key}`;
  const confirm =
    lease.ttlMs < wantedMs
      ? `Confirm it with: ${command("take")} --ttl ${formatDuration(wantedMs)}`
      : `Read it with: ${command("show")}`;
  const reason =
    `GRANTED to you from the wait list, until ${timestamp(lease.expiresAt)} (token ${lease.token}). ` +
    `${confirm} and finish with: ${command("done")}. Its title: ${task.title}`;
  const fields = { resource: `task:${key}`, ttl: formatDuration(lease.ttlMs), reason };
  return { kind: "claim", delivery: "imm", fields };
}

export function waitEndedNotice(waiter: Actor, project: string, why: string): Notice {
  const resource = `task:${projectAs(waiter, project)}`;
  const reason = `WAIT ENDED: ${why}. You are off the wait list.`;
  return { kind: "release", delivery: "imm", fields: { resource, reason } };
}
