import { occurrenceAfter } from "./cron.ts";
import { taskKey } from "./keys.ts";
import { add } from "./planning.ts";
import type { Schedule } from "./records.ts";
import type { BoardStep } from "./step.ts";

// What the passing of time does to a project. The caller asks `project.deadlines` when to come back.

/** So that no step is slow. */
const DUE_AT_ONCE = 200;

/** Ends pauses that have run out, and adds one task for each schedule that is due. */
export function runWhatIsDue(step: BoardStep): void {
  for (let count = 0; count < DUE_AT_ONCE; count++) {
    const due = step.project.deadlines.takeDue(step.now);
    if (!due) return;
    if ("cron" in due) occur(step, due);
    else step.note(due.number, { startAt: undefined }, "due");
  }
}

function occur(step: BoardStep, schedule: Schedule): void {
  const { project } = step;
  const { name, creator, skipIfOpen, lastTask } = schedule;
  const next = { ...schedule, nextAt: occurrenceAfter(schedule, step.now) };
  if (skipIfOpen && lastTask !== undefined && project.source.isOpen(lastTask)) {
    const detail = { name, open: taskKey(project.key, lastTask) };
    return step.write({ table: "schedule", name, value: next }, "schedule.skipped", detail);
  }
  const { task } = add(step, schedule.task);
  step.note(task.number, { creator });
  save(step, { ...next, lastTask: task.number });
}

/** Brings forward the deadlines that were set while the clock ran ahead. */
export function followClockBack(step: BoardStep): void {
  const { project, now } = step;
  for (const { number, startAt, pauseMs = Number.POSITIVE_INFINITY } of project.pauses.values()) {
    if (startAt > now + pauseMs) step.note(number, { startAt: now + pauseMs });
  }
  for (const schedule of project.schedules.values()) {
    const nextAt = occurrenceAfter(schedule, now);
    if (nextAt === null || (schedule.nextAt !== null && schedule.nextAt <= nextAt)) continue;
    // The occurrence just before the stored one has run already, and is not repeated.
    if (occurrenceAfter(schedule, nextAt) !== schedule.nextAt) save(step, { ...schedule, nextAt });
  }
}

function save(step: BoardStep, value: Schedule): void {
  step.records.push({ table: "schedule", name: value.name, value });
}
