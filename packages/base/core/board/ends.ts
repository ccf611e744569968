import {
  type ClaimEvent,
  type ClaimTable,
  durationOf,
  type Holding,
  type Withdrawal,
} from "../claims/index.ts";
import { readTaskName } from "./keys.ts";
import type { Project } from "./project.ts";
import type { ReachableSince } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { forget, waitersOf } from "./wait-list.ts";
import { failAttempt, giveBack, release } from "./work.ts";

// What becomes of tasks when a lease, a wait or a thread ends by no verb of the board.

/** Whether a rule of claims has left a task in progress without its lease, or a wait without its waiter. */
export function mustFollow(
  { leased, waits }: Project,
  table: ClaimTable,
  event: ClaimEvent,
): boolean {
  if (event.type === "dequeued") {
    const { owner, key } = event.waiter;
    return waits.has(owner) && !table.waitOf(owner, key);
  }
  if (event.type !== "ended" || table.live(event.holding.key)) return false;
  return leased.has(numberOf(event.holding));
}

/** Brings a project into line with an event of one of its claims. */
export function followClaim(
  step: BoardStep,
  event: ClaimEvent,
  reachableSince: ReachableSince,
): void {
  if (!mustFollow(step.project, step.claims.table, event)) return;
  if (event.type === "dequeued") forget(step, event.waiter.owner);
  if (event.type !== "ended") return;
  const { holding, cause, forced } = event;
  const number = numberOf(holding);
  const why = forced ? `forced by ${forced.by} (${forced.reason})` : cause;
  const reason = `the lease of ${holding.owner} ended: ${why}`;
  if (cause === "released") return void release(step, number, reason);
  if (cause !== "expired") return void giveBack(step, number, reason);
  const excuse = excuseFor(holding, reachableSince(holding.owner));
  if (excuse) giveBack(step, number, `${reason} ${excuse}`);
  else failAttempt(step, step.get(number), reason, false);
}

/** Why an expiry says nothing about the task, and so costs no attempt. */
function excuseFor(holding: Holding, reachableSince: number | undefined): string | undefined {
  if (holding.pickup && holding.renewedAt === holding.claimedAt) return "before it was confirmed";
  // Unlike `renewedAt`, a deadline moves when the clock is stepped.
  const renewedAt = holding.expiresAt - durationOf(holding);
  return reachableSince === undefined || reachableSince > renewedAt ? "after an outage" : undefined;
}

/** Takes back a lease whose worker never heard of it, and so is not told of its end either. */
export function withdrawLease(
  step: BoardStep,
  number: number,
  cause: Withdrawal = "released",
): void {
  const holding = step.holdingOf(number);
  if (!holding) return;
  step.claims.end(holding, cause);
  giveBack(step, number, "its lease never reached the worker, or ended there in an outage");
}

/** Nothing runs a thread any more, so what was assigned to it is free for all: `most` tasks of it. */
export function depart(step: BoardStep, address: string, most?: number): void {
  const { project, now } = step;
  for (const number of [...project.assigned.get(address)].slice(0, most)) {
    step.change(number, { assignee: undefined }, "unassigned", { assignee: address });
  }
  for (const schedule of project.schedules.values()) {
    const { assignee, ...task } = schedule.task;
    if (assignee !== address) continue;
    const { name, creator } = schedule;
    const value = { ...schedule, task };
    step.write({ table: "schedule", name, value }, "schedule.unassigned", { name });
    if (creator === undefined || creator === address) continue;
    const about = { project: project.key, at: now, tasks: [], count: 0, schedule: name };
    step.notices.push({ to: creator, type: "unassigned", by: address, ...about });
  }
}

/** Ends the waits, leases and assignments of the threads that can no longer reach the project. */
export function dismiss(step: BoardStep, picks: (address: string) => boolean): void {
  const { project, claims } = step;
  for (const waiter of waitersOf(step).filter(({ owner }) => picks(owner))) {
    claims.dequeue(waiter, "unshared");
    forget(step, waiter.owner);
  }
  for (const number of project.leased.keys()) {
    const holding = step.holdingOf(number);
    if (!holding || !picks(holding.owner)) continue;
    claims.end(holding, "unshared");
    giveBack(step, number, "the project is no longer shared");
  }
  for (const address of project.assignees().filter(picks)) depart(step, address);
}

function numberOf({ key }: Holding): number {
  return readTaskName(key)?.number ?? 0;
}
