import type { BoardStep } from "../core/board/index.ts";
import { BusError } from "../core/index.ts";
import type { TaskReceipt } from "../protocol/index.ts";
import type { RunningVerb } from "./call.ts";
import { detailOf, receiptOf } from "./views.ts";

export type BoardVerb<Input, Result> = (input: Input, call: RunningVerb) => Result;

type TaskSeen = { key: string; expected_revision?: number };

/** The verb that runs `rule` on one task, unless the caller's copy of it is stale. */
export function changing<Input>(
  rule: (step: BoardStep, number: number, input: Input, call: RunningVerb) => unknown,
): BoardVerb<Input & TaskSeen, TaskReceipt> {
  return (input: Input & TaskSeen, call: RunningVerb): TaskReceipt => {
    const { key, expected_revision } = input;
    const { step, result: number } = call.decide((step) => {
      const number = step.numberOf(key);
      if (expected_revision !== undefined) requireRevision(step, number, expected_revision);
      rule(step, number, input, call);
      return number;
    });
    return receiptOf(step, step.get(number));
  };
}

function requireRevision(step: BoardStep, number: number, expected: number): void {
  const task = step.get(number);
  const { revision, state, title } = task;
  if (revision === expected) return;
  throw new BusError(
    "conflict",
    `${step.key(number)} has changed: it is at revision ${revision} (${state}: ${title}). ` +
      `Nothing was changed. Read it again: ${step.command("show", number)}`,
    { task: detailOf(step, task, []) },
  );
}
