import type { Holding } from "../claims/index.ts";
import { assert, BusError } from "../index.ts";
import { refuse } from "./moves.ts";
import type { Project } from "./project.ts";
import type { Constraints } from "./ready-queues.ts";
import type { LeaseRequest } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { hindranceOf, isActionable, type Task } from "./task.ts";

/** A task in progress, with the claim that its worker has on it. */
export interface Lease {
  task: Task;
  holding: Holding;
}

/** Leases the best tasks that suit `wanted`, up to `count` of them. */
export function leaseBest(step: BoardStep, wanted: LeaseRequest, count: number): Lease[] {
  const { project } = step;
  const suit = (constraints: Constraints): boolean =>
    !mismatchOf(constraints, wanted) && !groupLimitOn(project, constraints);
  const leases: Lease[] = [];
  while (leases.length < count && !limitOn(project)) {
    const number = project.ready.best(suit);
    if (number === undefined) break;
    leases.push(grant(step, step.get(number), wanted));
  }
  return leases;
}

/** Leases one particular task. Its holder gets the same lease again, with a new ttl. */
export function take(step: BoardStep, number: number, wanted: LeaseRequest): Lease {
  const [task, current] = [step.get(number), step.holdingOf(number)];
  if (current?.owner === wanted.address && task.holder === wanted.address) {
    return { task, holding: step.claims.renew({ ...current, ttlMs: wanted.ttlMs }) };
  }
  const hindrance = hindranceOf(task) ?? mismatchOf(task, wanted);
  if (hindrance && task.holder === undefined) refuse(step, task, hindrance);
  const busy = task.holder
    ? `it is leased to ${step.address(task.holder)}`
    : (limitOn(step.project) ?? groupLimitOn(step.project, task));
  if (busy) throw new BusError("busy", `${step.key(number)} cannot be taken now: ${busy}`);
  return grant(step, task, wanted);
}

/** Why a project hands out no task now, if anything. */
export function limitOn({ record: { paused, cap }, leased }: Project): string | undefined {
  if (paused) return "the project is paused";
  return cap !== null && leased.size >= cap ? `the project is at its cap of ${cap}` : undefined;
}

function groupLimitOn(project: Project, { group }: Constraints): string | undefined {
  if (group === undefined) return undefined;
  const most = project.record.groupCaps.find((capped) => capped.group === group)?.most;
  if (most === undefined || project.leasedByGroup.get(group).size < most) return undefined;
  return `the group ${group} is at its cap of ${most}`;
}

/** Why a task with these constraints is not for this worker, if anything. */
function mismatchOf(constraints: Constraints, wanted: LeaseRequest): string | undefined {
  const { assignee, requires, labels } = constraints;
  if (assignee !== undefined && assignee !== wanted.address) return "is assigned to another";
  const lacking = requires?.find((capability) => !wanted.capabilities.includes(capability));
  if (lacking !== undefined) {
    return `requires the capability ${lacking}, which you have not declared`;
  }
  return wanted.labels.every((label) => labels?.includes(label)) ? undefined : "lacks a label";
}

/** It takes effect at once, so that the step's next lease counts it. The rule may not refuse after it. */
function grant(step: BoardStep, ready: Task, { address, ttlMs, request }: LeaseRequest): Lease {
  assert(isActionable(ready), "only a task that nothing hinders is leased");
  const { number, title } = ready;
  const task = step.change(number, { state: "in_progress", holder: address, request }, "leased");
  step.project.index(task);
  const key = step.resourceOf(number);
  const claim = { key, spelled: key, owner: address, reason: title, ttlMs };
  return { task, holding: step.claims.acquire(claim).holding };
}
