import { PICKUP_MS } from "../claims/index.ts";
import { formatDuration, LIMITS, pastLimit, timestamp } from "../index.ts";
import { actorAt, projectAs } from "./actor.ts";
import { type Lease, leaseBest } from "./leasing.ts";
import type { LeaseRequest, TaskWait } from "./records.ts";
import type { BoardStep } from "./step.ts";

/** Leases up to `count` tasks to the actor, which then waits no longer. Serve the wait list first. */
export function leaseNext(step: BoardStep, wanted: LeaseRequest, count: number): Lease[] {
  const leases = leaseBest(step, wanted, count);
  if (leases.length > 0) leave(step, wanted.address);
  return leases;
}

/** Returns the place in line, from 1. Joining again keeps the place and the deadline. */
export function join(step: BoardStep, wanted: LeaseRequest, maxWaitMs: number): number {
  const { key: project, waits } = step.project;
  const { address } = wanted;
  const [line, earlier] = [[...waits.values()], waits.get(address)];
  if (!earlier && line.length >= LIMITS.waitersPerResource) {
    throw pastLimit(`the wait list of ${project}`, LIMITS.waitersPerResource, "waiters");
  }
  const { ticket, expiresAt, request } = earlier ?? {
    ticket: (line.at(-1)?.ticket ?? 0) + 1,
    expiresAt: step.now + maxWaitMs,
    request: wanted.request,
  };
  const value = { ...wanted, project, program: step.actor.program, ticket, expiresAt, request };
  if (earlier) amend(step, value);
  else step.write({ table: "wait", address, value }, "wait.began");
  return 1 + (earlier ? line.indexOf(earlier) : line.length);
}

/** False if `address` was not waiting. */
export function leave(step: BoardStep, address: string): boolean {
  const isWaiting = step.project.waits.has(address);
  if (isWaiting) step.write({ table: "wait", address, value: null }, "wait.ended");
  return isWaiting;
}

/** With `why`, the thread is told. */
export function endWait(step: BoardStep, wait: TaskWait, why?: string): void {
  actAs(step, wait, () => {
    leave(step, wait.address);
    if (why === undefined) return;
    const resource = `task:${projectAs(step.actor, wait.project)}`;
    const fields = { resource, reason: `WAIT ENDED: ${why}. You are off the wait list.` };
    step.notices.push([wait.address, { kind: "release", delivery: "imm", fields }]);
  });
}

/** What a thread can do has changed, and with it what it waits or polls for. */
export function redeclare(step: BoardStep, address: string, capabilities: string[]): void {
  const wait = step.project.waits.get(address);
  if (wait) amend(step, { ...wait, capabilities });
  step.mayHaveWork = true;
}

/** Replaces a wait, which keeps its place. */
export function amend(step: BoardStep, value: TaskWait): void {
  step.records.push({ table: "wait", address: value.address, value });
}

/** Gives each waiting thread a task, in turn. It may be asleep, so the lease is short until confirmed. */
export function serveWaits(step: BoardStep): void {
  for (const wait of step.project.waits.values()) {
    if (wait.expiresAt <= step.now) continue;
    actAs(step, wait, () => {
      const [lease] = leaseNext(step, { ...wait, ttlMs: Math.min(wait.ttlMs, PICKUP_MS) }, 1);
      if (lease) tellOfGrant(step, wait, lease);
    });
  }
}

/** What is done for a waiting thread is recorded as its own act, and worded as it writes names. */
function actAs(step: BoardStep, { address, program }: TaskWait, act: () => void): void {
  const { actor } = step;
  step.actor = actorAt(address, program, actor.boardServer);
  act();
  step.actor = actor;
}

function tellOfGrant(step: BoardStep, wait: TaskWait, { task, holding }: Lease): void {
  const { number, title } = task;
  const confirm =
    holding.ttlMs < wait.ttlMs
      ? `Confirm it with: ${step.command("take", number)} --ttl ${formatDuration(wait.ttlMs)}`
      : `Read it with: ${step.command("show", number)}`;
  const reason =
    `GRANTED to you from the wait list, until ${timestamp(holding.expiresAt)} (token ${holding.token}). ` +
    `${confirm} and finish with: ${step.command("done", number)}. Its title: ${title}`;
  const fields = {
    resource: `task:${step.key(number)}`,
    ttl: formatDuration(holding.ttlMs),
    reason,
  };
  step.notices.push([wait.address, { kind: "claim", delivery: "imm", fields }]);
}
