import type { BoardEvent, NoticeType, TaskNotice } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { isActionable, type Task } from "./task.ts";

// Who is told what, so that no task waits for somebody who does not know of it.

/** One step tells a thread of one thing once, and names this many of the tasks. */
const TASKS_NAMED = 10;

/** The events after which a task needs its creator, or will never be done. */
const FOR_CREATOR: NoticeType[] = ["failed", "blocked", "in_review", "cancelled"];

/** Adds a step's notices. The first `ownEvents` are what its actor did, and so knows of. */
export function addNotices(step: BoardStep, ownEvents: number): void {
  for (const [index, event] of step.events.entries()) {
    tellOf(step, event, index < ownEvents ? event.by : null);
  }
  for (const { before, after } of step.tasks.values()) {
    const { assignee } = after;
    if (assignee === undefined || assignee !== before?.assignee || assignee === before.holder) {
      continue;
    }
    if (isActionable(after) && !isActionable(before)) tell(step, assignee, "ready", null, after);
  }
}

function tellOf(step: BoardStep, { type, task }: BoardEvent, by: string | null): void {
  if (!task) return;
  const stop = FOR_CREATOR.find((known) => known === type);
  if (stop) tell(step, task.creator, stop, by, task);
  else if (type === "unassigned") {
    const left = step.tasks.get(task.number)?.before?.assignee ?? null;
    tell(step, task.creator, type, left, task);
  } else if (type === "added" || type === "assigned") {
    const isNews = task.assignee !== step.tasks.get(task.number)?.before?.assignee;
    if (isNews) tell(step, task.assignee, "assigned", by, task);
  }
}

function tell(
  step: BoardStep,
  to: string | undefined,
  type: NoticeType,
  by: string | null,
  task: Task,
): void {
  if (to === undefined || to === by) return;
  const isSame = (one: TaskNotice): boolean => one.to === to && one.type === type && one.by === by;
  let notice = step.notices.findLast((one) => isSame(one) && one.schedule === undefined);
  if (!notice) {
    notice = { to, type, by, project: step.project.key, at: step.now, tasks: [], count: 0 };
    step.notices.push(notice);
  }
  const { number, revision, title, reason } = task;
  if (notice.count++ < TASKS_NAMED) notice.tasks.push({ number, revision, title, reason });
}
