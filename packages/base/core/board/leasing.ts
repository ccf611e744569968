import type { Holding, Request, Waiter } from "../claims/index.ts";
import { assert, BusError } from "../index.ts";
import { refuse } from "./moves.ts";
import type { Project } from "./project.ts";
import type { Constraints } from "./ready-queues.ts";
import type { LeaseRequest, ProjectRecord } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { hindranceOf, isActionable, type Task } from "./task.ts";

/** A task in progress, with the claim that its worker has on it. */
export interface Lease {
  task: Task;
  holding: Holding;
}

/** Leases the best tasks that suit `wanted`, up to `count` of them. A `waiter` has to confirm its one. */
export function leaseBest(
  step: BoardStep,
  wanted: LeaseRequest,
  count: number,
  waiter?: Waiter,
): Lease[] {
  const { project } = step;
  const suit = (constraints: Constraints): boolean =>
    !mismatchOf(constraints, wanted) && !fullGroupOf(project, constraints);
  const leases: Lease[] = [];
  while (leases.length < count && !limitOn(project)) {
    const number = project.ready.best(suit);
    if (number === undefined) break;
    leases.push(grant(step, step.get(number), wanted, waiter));
  }
  return leases;
}

/** Leases one particular task. Its holder gets the same lease again, with a new ttl. */
export function take(step: BoardStep, number: number, wanted: LeaseRequest): Lease {
  const [task, current] = [step.get(number), step.holdingOf(number)];
  if (current?.owner === wanted.address && task.holder === wanted.address) {
    return { task, holding: step.claims.renew({ ...current, ttlMs: wanted.ttlMs, pickup: false }) };
  }
  const hindrance = hindranceOf(task) ?? mismatchOf(task, wanted);
  if (hindrance && task.holder === undefined) refuse(step, task, hindrance);
  const full = fullGroupOf(step.project, task);
  const busy = task.holder
    ? `it is leased to ${step.address(task.holder)}`
    : (limitOn(step.project) ?? (full && `the group ${full.group} is at its cap of ${full.most}`));
  if (busy) throw new BusError("busy", `${step.key(number)} cannot be taken now: ${busy}`);
  return grant(step, task, wanted);
}

/** Why a project hands out no task now, if anything. */
export function limitOn({ record: { paused, cap }, leased }: Project): string | undefined {
  if (paused) return "the project is paused";
  return cap !== null && leased.size >= cap ? `the project is at its cap of ${cap}` : undefined;
}

/** The cap of a task's group, if that has been reached. */
export function fullGroupOf(
  project: Project,
  { group }: Constraints,
): ProjectRecord["groupCaps"][number] | undefined {
  if (group === undefined) return undefined;
  const cap = project.record.groupCaps.find((capped) => capped.group === group);
  return cap && project.leasedByGroup.get(group).size >= cap.most ? cap : undefined;
}

/** Why a task with these constraints is not for this worker, if anything. */
export function mismatchOf(
  constraints: Constraints,
  wanted: Omit<LeaseRequest, "ttlMs">,
): string | undefined {
  const { assignee, requires, labels } = constraints;
  if (assignee !== undefined && assignee !== wanted.address) return "is assigned to another";
  const lacking = requires?.find((capability) => !wanted.capabilities.includes(capability));
  if (lacking !== undefined) {
    return `requires the capability ${lacking}, which you have not declared`;
  }
  return wanted.labels.every((label) => labels?.includes(label)) ? undefined : "lacks a label";
}

/** It takes effect at once, so that the step's next lease counts it. The rule may not refuse after it. */
function grant(step: BoardStep, ready: Task, wanted: LeaseRequest, waiter?: Waiter): Lease {
  assert(isActionable(ready), "only a task that nothing hinders is leased");
  const { claims } = step;
  const task = step.change(
    ready.number,
    { state: "in_progress", holder: wanted.address },
    "leased",
  );
  step.project.index(task);
  const claim = claimOn(step, task, wanted.address, wanted.ttlMs);
  return { task, holding: waiter ? claims.grant(waiter, claim) : claims.acquire(claim).holding };
}

export function claimOn(step: BoardStep, task: Task, owner: string, ttlMs: number): Request {
  const key = step.resourceOf(task.number);
  return { key, spelled: key, owner, reason: task.title, ttlMs };
}
