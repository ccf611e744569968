import type { Waiter } from "../claims/index.ts";
import { LIMITS, pastLimit } from "../index.ts";
import { projectAs } from "./actor.ts";
import { waitKey } from "./keys.ts";
import { fullGroupOf, type Lease, leaseBest, limitOn, mismatchOf } from "./leasing.ts";
import type { Project } from "./project.ts";
import type { LeaseRequest, ReachableSince, TaskWait } from "./records.ts";
import type { BoardStep } from "./step.ts";

// A wait for a task is a waiter of claims, which gives it its turn, its deadline and its notices.
// The project keeps only what it waits for.

/** Leases up to `count` tasks to the actor, which then waits no longer. Serve the wait list first. */
export function leaseNext(step: BoardStep, wanted: LeaseRequest, count: number): Lease[] {
  const leases = leaseBest(step, wanted, count);
  if (leases.length > 0) leave(step, wanted.address);
  return leases;
}

/** Returns the place in line, from 1. Joining again keeps the place and the deadline. */
export function join(step: BoardStep, wanted: LeaseRequest, maxWaitMs: number): number {
  const { project, claims } = step;
  const { address, capabilities, labels, ttlMs } = wanted;
  const key = waitKey(project.key);
  const earlier = claims.table.waitOf(address, key);
  if (!earlier && claims.table.waitersByKey.get(key).size >= LIMITS.waitersPerResource) {
    const list = `the wait list of ${projectAs(step.actor, project.key)}`;
    throw pastLimit(list, LIMITS.waitersPerResource, "waiters");
  }
  const value = { project: project.key, address, capabilities, labels };
  if (earlier) {
    step.records.push({ table: "wait", address, value });
    return claims.table.positionOf(claims.requeue({ ...earlier, ttlMs }));
  }
  step.write({ table: "wait", address, value }, "wait.began");
  const request = { key, spelled: `task:${project.key}`, owner: address, reason: "work", ttlMs };
  return claims.table.positionOf(claims.enqueue(request, maxWaitMs));
}

/** False if `address` was not waiting. */
export function leave(step: BoardStep, address: string): boolean {
  if (!step.project.waits.has(address)) return false;
  const waiter = step.claims.table.waitOf(address, waitKey(step.project.key));
  if (waiter) step.claims.dequeue(waiter, "released");
  forget(step, address);
  return waiter !== undefined;
}

/** Drops what `address` waited for, once its waiter has gone. */
export function forget(step: BoardStep, address: string): void {
  step.records.push({ table: "wait", address, value: null });
  step.events.push({ type: "wait.ended", by: address, detail: { project: step.project.key } });
}

/** What a thread can do has changed, and with it what it waits or polls for. */
export function redeclare(step: BoardStep, address: string, capabilities: string[]): void {
  const wait = step.project.waits.get(address);
  if (wait) step.records.push({ table: "wait", address, value: { ...wait, capabilities } });
  step.mayHaveWork = true;
}

/** The waiters of a project, in turn. */
export function waitersOf({ project, claims }: BoardStep): Waiter[] {
  const key = waitKey(project.key);
  return claims.table.waitersFor({ key, spelled: key });
}

/** Gives each waiting thread a task, in turn. One that cannot be told keeps its place. */
export function serveWaits(step: BoardStep, reachableSince: ReachableSince): void {
  const { project, actor } = step;
  for (const waiter of waitersOf(step)) {
    if (project.ready.isEmpty() || limitOn(project)) break;
    const wait = project.waits.get(waiter.owner);
    if (!wait || reachableSince(waiter.owner) === undefined || !hasWork(project, wait)) continue;
    // The lease is recorded as the waiter's own act.
    step.actor = { ...actor, address: waiter.owner };
    leaseBest(step, { ...wait, ttlMs: waiter.ttlMs }, 1, waiter);
    forget(step, waiter.owner);
  }
  step.actor = actor;
}

/**
 * Whether a ready task suits a wait. A queue that did not suit it never will, so it is compared with
 * each queue once, however often the list is served.
 */
function hasWork(project: Project, wait: TaskWait): boolean {
  const { ready, misses } = project;
  const last = misses.get(wait);
  const stillHolds = last && [...last.fullGroups].every((group) => fullGroupOf(project, { group }));
  const miss = stillHolds ? last : { queuesSeen: 0, fullGroups: new Set<string>() };
  for (const { constraints } of ready.after(miss.queuesSeen)) {
    if (mismatchOf(constraints, wait)) continue;
    const full = fullGroupOf(project, constraints);
    if (!full) return true;
    miss.fullGroups.add(full.group);
  }
  miss.queuesSeen = ready.queuesMade;
  misses.set(wait, miss);
  return false;
}
