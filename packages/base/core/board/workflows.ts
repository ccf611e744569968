import { judge, spellCondition } from "./conditions.ts";
import { taskKey } from "./keys.ts";
import { blockersFor } from "./links.ts";
import { enter, membersOf } from "./moves.ts";
import type { BoardStep } from "./step.ts";
import { hasOpenChildren, isClosed, type Task } from "./task.ts";

/** Runs after each rule. It skips steps whose condition is false, and starts or skips compensations. */
export function settle(step: BoardStep): void {
  for (let number = step.unsettled.pop(); number !== undefined; number = step.unsettled.pop()) {
    const task = step.get(number);
    skipUnlessWanted(step, task);
    const another = step.unsettled.at(-1);
    // A workflow is looked at once, after the last of its steps that changed.
    const comesAgain =
      another !== undefined && task.workflow?.first === step.get(another).workflow?.first;
    if (task.workflow && !comesAgain) compensate(step, membersOf(step, task));
  }
}

function skipUnlessWanted(step: BoardStep, task: Task): void {
  const { number, condition, state, openBlockers } = task;
  if (!condition || state !== "ready" || openBlockers) return;
  const verdict = judge(condition, step.get(condition.blocker));
  if (verdict === "met") return;
  const wanted = spellCondition(taskKey(step.project.key, condition.blocker), condition);
  if (verdict === "unmet") return skip(step, number, `it runs only on ${wanted}`);
  const reason = `${wanted} seems to look in the wrong place, as it reads only that step's result. Move this to ready to run it, or to cancelled to skip it`;
  enter(step, number, "blocked", { reason, condition: undefined });
}

function compensate(step: BoardStep, members: Task[]): void {
  const forward = members.filter((task) => task.compensates === undefined);
  const dormant = members.filter(
    (task) => task.compensates !== undefined && task.state === "backlog",
  );
  const failed = forward.some(({ state }) => state === "failed");
  if (!failed && !dormant.some((task) => task.rollingBack)) {
    if (forward.every(isClosed)) {
      for (const { number } of dormant) skip(step, number, "no step failed");
    }
    return;
  }

  for (const { number } of dormant) step.note(number, { rollingBack: true });
  // Children have higher numbers than their parents, and close first.
  for (const { number } of forward.toReversed()) {
    const task = step.get(number);
    if (["backlog", "ready", "blocked"].includes(task.state) && !hasOpenChildren(task)) {
      skip(step, number, "a step of its workflow failed");
    }
  }
  if (forward.some(({ state }) => state === "in_progress" || state === "in_review")) return;

  // A step's number is above those of its blockers, so this undoes the last step first.
  let previous: number | undefined;
  const lastFirst = dormant.sort((a, b) => (b.compensates ?? 0) - (a.compensates ?? 0));
  for (const { number, compensates = 0, blockedBy = [] } of lastFirst) {
    if (step.get(compensates).state !== "done") {
      skip(step, number, "the step that it undoes was never done");
      continue;
    }
    // Being blocked by its own step is how it comes to see that step's result.
    const blockers = previous === undefined ? [compensates] : [compensates, previous];
    const waiting = blockersFor(step, number, [...blockedBy, ...blockers]);
    enter(step, number, "ready", waiting, "compensating");
    previous = number;
  }
}

function skip(step: BoardStep, number: number, why: string): void {
  enter(step, number, "cancelled", { reason: `skipped: ${why}` }, "skipped");
}
