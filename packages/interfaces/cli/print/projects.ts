import type { ProjectView, ScheduleView, SprintView } from "../../../base/protocol/index.ts";
import { listOf, type Printers, spaced } from "./printer.ts";

function project(view: ProjectView): string {
  const { key, name, counts, paused, shared, cap, group_caps, hindered, waiting } = view;
  const tally = Object.entries(counts).flatMap(([state, count]) =>
    count ? `${count} ${state}` : [],
  );
  return spaced(
    key,
    name,
    tally.join(", ") || "no tasks",
    hindered > 0 && `[${hindered} ready but not actionable]`,
    paused && "[paused]",
    shared && "[shared]",
    cap !== null && `[cap ${cap}]`,
    ...Object.entries(group_caps).map(([group, most]) => `[cap ${most} for ${group}]`),
    waiting.length > 0 && `waiting: ${waiting.join(", ")}`,
  );
}

function sprint({ name, goal, completed, tasks, done, carried_over }: SprintView): string {
  const ending = completed && `completed ${completed}, ${carried_over} left open`;
  return spaced(name, `${done} of ${tasks} done`, ending, goal && `(${goal})`);
}

function schedule(view: ScheduleView): string {
  const { project: key, name, cron, timezone, next, title } = view;
  const skips = view.skip_if_open && "[skips if open]";
  return spaced(key, name, `${cron} (${timezone})`, next ? `next ${next}` : "over", skips, title);
}

export const projectPrinters = {
  "task.project.add": project,
  "task.project.list": listOf(project, "no projects"),
  "task.pause": project,
  "task.resume": project,
  "task.share": project,
  "task.unshare": project,
  "task.cap": project,
  "task.sprint.add": sprint,
  "task.sprint.fill": sprint,
  "task.sprint.complete": sprint,
  "task.sprint.list": listOf(sprint, "no sprints"),
  "task.schedule.add": schedule,
  "task.schedule.list": listOf(schedule, "no schedules"),
  "task.schedule.remove": ({ name }: { name: string }): string => `removed ${name}`,
} satisfies Partial<Printers>;
