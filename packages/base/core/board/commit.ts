import { release } from "../claims/index.ts";
import { assert, BUS_SENDER } from "../index.ts";
import { addNotices } from "./notices.ts";
import type { TaskChange } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { hasOpenChildren, isActionable, isClosed } from "./task.ts";
import { settle } from "./workflows.ts";

/**
 * Ends a step whose rule did not refuse, and applies it to the project. A task is in progress exactly
 * while there is a claim on it, so this ends the claim of each task that is no longer in progress.
 */
export function commit(step: BoardStep): void {
  const { project, claims, actor, lastNumber } = step;
  const ownEvents = step.events.length;
  settle(step);
  addNotices(step, ownEvents);
  for (const change of step.tasks.values()) {
    const { resource, before, after } = change;
    // The holder is told, as of any forced release, unless it ended the lease itself.
    if (before?.holder !== undefined && after.holder === undefined && claims.table.live(resource)) {
      release(claims, actor.address ?? BUS_SENDER, resource, after.reason ?? after.state);
    }
    assertSound(step, change);
    project.index(after);
    step.mayHaveWork ||= isActionable(after) || before?.holder !== undefined;
  }
  if (lastNumber !== project.record.lastNumber) {
    step.records.push({ table: "project", value: { ...project.record, lastNumber } });
  }
  for (const change of step.records) project.apply(change);
}

function assertSound(step: BoardStep, { before, after }: TaskChange): void {
  const { number, state, holder, kind, revision, openBlockers = 0, blockedBy } = after;
  assert((state === "in_progress") === (holder !== undefined), "only work in progress is held");
  assert(kind !== "epic" || holder === undefined, "an epic is never leased");
  assert(!isClosed(after) || !hasOpenChildren(after), "a parent closes after its children");
  assert(openBlockers >= 0 && openBlockers <= (blockedBy?.length ?? 0), "blockers count once");
  assert(revision >= (before?.revision ?? 1), "a revision never falls");
  if (holder === before?.holder) return;
  assert(step.holdingOf(number)?.owner === holder, "a task's holder is the owner of its claim");
}
