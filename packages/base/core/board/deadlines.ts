import { occurrenceAfter } from "./cron.ts";
import { add } from "./planning.ts";
import type { Schedule } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { amend, endWait } from "./wait-list.ts";

// What the passing of time does to a project. The caller asks `project.deadlines` when to come back.

/** So that no step is slow. */
const DUE_AT_ONCE = 200;

/** Ends pauses and waits that have run out, and adds one task for each schedule that is due. */
export function runWhatIsDue(step: BoardStep): void {
  for (let count = 0; count < DUE_AT_ONCE; count++) {
    const due = step.project.deadlines.takeDue(step.now);
    if (!due) return;
    if ("cron" in due) {
      add(step, due.task);
      reschedule(step, due, occurrenceAfter(due, step.now));
    } else if ("ticket" in due) endWait(step, due, "your --max-wait ran out");
    else step.note(due.number, { startAt: undefined }, "due");
  }
}

/** The wall clock was stepped, which leaves each wait the time that it had. */
export function shiftWaits(step: BoardStep, stepMs: number): void {
  for (const wait of step.project.waits.values()) {
    amend(step, { ...wait, expiresAt: wait.expiresAt + stepMs });
  }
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
    if (occurrenceAfter(schedule, nextAt) !== schedule.nextAt) reschedule(step, schedule, nextAt);
  }
}

function reschedule(step: BoardStep, schedule: Schedule, nextAt: number | null): void {
  step.records.push({ table: "schedule", name: schedule.name, value: { ...schedule, nextAt } });
}
