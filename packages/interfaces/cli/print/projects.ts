import type {
  ProjectView,
  projectOperations,
  ResultOf,
  ScheduleView,
  SprintView,
  scheduleOperations,
  sprintOperations,
} from "../../../base/protocol/index.ts";
import { orElse, type PrintersFor } from "./printer.ts";

function line(...parts: (string | false | null)[]): string[] {
  return [parts.filter(Boolean).join("  ")];
}

function project({
  key,
  name,
  counts,
  paused,
  shared,
  cap,
  group_caps,
  waiting,
}: ProjectView): string[] {
  const tally = Object.entries(counts).flatMap(([state, count]) =>
    count ? `${count} ${state}` : [],
  );
  return line(
    key,
    name,
    tally.join(", ") || "no tasks",
    paused && "[paused]",
    shared && "[shared]",
    cap !== null && `[cap ${cap}]`,
    ...Object.entries(group_caps).map(([group, most]) => `[cap ${most} for ${group}]`),
    waiting.length > 0 && `waiting: ${waiting.join(", ")}`,
  );
}

function sprint({ name, goal, completed, tasks, done, carried_over }: SprintView): string[] {
  const ending = completed && `completed ${completed}, ${carried_over} left open`;
  return line(name, `${done} of ${tasks} done`, ending, goal && `(${goal})`);
}

function schedule({ project: key, name, cron, timezone, next, title }: ScheduleView): string[] {
  return line(key, name, `${cron} (${timezone})`, next ? `next ${next}` : "over", title);
}

export const projectPrinters: PrintersFor<
  typeof projectOperations & typeof sprintOperations & typeof scheduleOperations
> = {
  "task.project.add": project,
  "task.project.list": (projects: ResultOf<"task.project.list">): string[] =>
    orElse(projects.flatMap(project), "no projects"),
  "task.pause": project,
  "task.resume": project,
  "task.share": project,
  "task.unshare": project,
  "task.cap": project,
  "task.sprint.add": sprint,
  "task.sprint.fill": sprint,
  "task.sprint.complete": sprint,
  "task.sprint.list": (sprints: ResultOf<"task.sprint.list">): string[] =>
    orElse(sprints.flatMap(sprint), "no sprints"),
  "task.schedule.add": schedule,
  "task.schedule.list": (schedules: ResultOf<"task.schedule.list">): string[] =>
    orElse(schedules.flatMap(schedule), "no schedules"),
  "task.schedule.remove": ({ name }: ResultOf<"task.schedule.remove">): string[] => [
    `removed ${name}`,
  ],
};
