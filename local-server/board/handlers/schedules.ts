import { parseTag } from "../../../packages/base/core/board/fields.ts";
import { add } from "../../../packages/base/core/board/planning.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import { boundedText, LIMITS } from "../../../packages/base/core/limits.ts";
import { timestamp } from "../../../packages/base/core/text.ts";
import type { ScheduleView } from "../../../packages/base/protocol/board-views.ts";
import type { InputOf, ResultOf } from "../../../packages/base/protocol/catalogue.ts";
import type { scheduleOperations } from "../../../packages/base/protocol/operations/task-projects.ts";
import type { Call, HandlersFor } from "../../base/call.ts";
import { pageOf } from "../../base/paging.ts";
import { atProject } from "../calls.ts";
import type { Schedule } from "../schedules.ts";
import { firstOccurrence } from "../timing.ts";

function scheduleView({ project, name, cron, timezone, task, nextAt }: Schedule): ScheduleView {
  return {
    project,
    name,
    cron,
    timezone,
    title: task.title,
    next: nextAt === null ? null : timestamp(nextAt),
  };
}

function addSchedule(input: InputOf<"task.schedule.add">, call: Call): ScheduleView {
  const { project: typedProject, name: typedName, cron, timezone = "UTC", ...task } = input;
  const { schedules } = call.services.work;
  const { board, project, actor } = atProject(call, typedProject);
  const name = parseTag("the schedule", typedName);
  if (schedules.get(project.key, name)) {
    const remove = `${actor.program} task schedule remove ${project.key} ${name}`;
    throw new BusError(
      "conflict",
      `the schedule ${name} exists already. To replace it, first: ${remove}`,
    );
  }
  // A trial that is never stored, so that a bad field is refused now and not at three at night.
  const trial = board.look(project, actor);
  const { title, assignee } = add(trial, task).task;
  const timing = {
    cron: boundedText("--cron", cron, LIMITS.descriptionChars),
    timezone: boundedText("--timezone", timezone, LIMITS.descriptionChars),
  };
  const nextAt = firstOccurrence(timing, trial.now);
  const added = {
    project: project.key,
    name,
    ...timing,
    task: { ...task, title, assignee },
    nextAt,
  };
  schedules.put(added);
  board.announce("schedule.added", actor, { project: project.key, name });
  return scheduleView(added);
}

function removeSchedule(input: InputOf<"task.schedule.remove">, call: Call): ScheduleView {
  const { schedules } = call.services.work;
  const { board, project, actor } = atProject(call, input.project);
  const name = parseTag("the schedule", input.name);
  const found = schedules.get(project.key, name);
  if (!found) {
    throw new BusError(
      "not_found",
      `there is no schedule ${name}. See: ${actor.program} task schedule list`,
    );
  }
  schedules.remove(found);
  board.announce("schedule.removed", actor, { project: project.key, name });
  return scheduleView(found);
}

export const scheduleHandlers: HandlersFor<typeof scheduleOperations> = {
  "task.schedule.add": addSchedule,
  "task.schedule.list": (
    input: InputOf<"task.schedule.list">,
    call: Call,
  ): ResultOf<"task.schedule.list"> =>
    pageOf(call.services.work.schedules.list(), input, call).map(scheduleView),
  "task.schedule.remove": removeSchedule,
};
