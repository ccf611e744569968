import * as z from "zod";
import type { ProjectView, ScheduleView, SprintView } from "../board-views.ts";
import {
  field,
  type Operation,
  operation,
  optionalText,
  pageInput,
  type Rights,
  text,
  toggle,
} from "../operation.ts";
import {
  assigneeField,
  ownProjectField,
  planFields,
  projectField as project,
  titleField,
} from "./task-fields.ts";

const WIDE: Rights = { access: "write", reach: "wide" };
const ADMIN: Rights = { access: "admin" };

const projectInput = z.strictObject({ project });

function projectSwitch(
  summary: string,
  rights: Rights,
): Operation<typeof projectInput, ProjectView> {
  return {
    summary,
    example: "AG",
    ...rights,
    minor: true,
    positionals: ["project"],
    input: projectInput,
  };
}

export const projectOperations = {
  "task.project.add": operation<ProjectView>()({
    summary: "Start a project, whose tasks are numbered AG-1, AG-2…",
    example: "AG --name 'Agent gateway'",
    access: "write",
    reach: "wide",
    positionals: ["project"],
    input: z.strictObject({
      project: ownProjectField,
      name: optionalText("TEXT", "What people call it"),
    }),
  }),
  "task.project.list": operation<ProjectView[]>()({
    summary: "List local and shared projects, with their tasks by state",
    access: "read",
    reach: "open",
    minor: true,
    input: pageInput,
  }),
  "task.pause": projectSwitch("Hand out no more of a project's tasks", WIDE),
  "task.resume": projectSwitch("Hand out a paused project's tasks again", WIDE),
  "task.share": projectSwitch("Move a project to the relay, where every server can work it", ADMIN),
  "task.unshare": projectSwitch(
    "Make a shared project local here, which ends other servers' leases and waits",
    ADMIN,
  ),
  "task.cap": operation<ProjectView>()({
    summary: "Cap the tasks in progress, of a project or of one group",
    example: "AG 2 --group database",
    access: "write",
    reach: "wide",
    minor: true,
    positionals: ["project", "most"],
    input: z.strictObject({
      project,
      most: field(z.int().min(1).optional(), "How many at most", { value: "N" }),
      group: optionalText("NAME", "Cap this group alone"),
      none: toggle("Remove the cap"),
    }),
  }),
};

/** A change to one sprint or schedule of a project. */
const byName = {
  access: "write",
  reach: "wide",
  minor: true,
  positionals: ["project", "name"],
} as const;

const sprint = { project, name: text("NAME", "The sprint's name") };

export const sprintOperations = {
  "task.sprint.add": operation<SprintView>()({
    summary: "Start a sprint",
    example: "AG week-12 --goal 'ship the gateway'",
    ...byName,
    input: z.strictObject({ ...sprint, goal: optionalText("TEXT", "What it is for") }),
  }),
  "task.sprint.fill": operation<SprintView>()({
    summary: "Put tasks in a sprint, or take them out",
    example: "AG week-12 AG-1 AG-2",
    access: "write",
    reach: "wide",
    minor: true,
    positionals: ["project", "name", "keys"],
    input: z.strictObject({
      ...sprint,
      keys: field(z.array(z.string()).min(1), "The tasks", { value: "KEY" }),
      remove: toggle("Take them out"),
    }),
  }),
  "task.sprint.complete": operation<SprintView>()({
    summary: "End a sprint; its open tasks leave it",
    example: "AG week-12 --into week-13",
    ...byName,
    input: z.strictObject({ ...sprint, into: optionalText("NAME", "The sprint that takes them") }),
  }),
  "task.sprint.list": operation<SprintView[]>()({
    summary: "List a project's sprints",
    example: "AG",
    access: "read",
    reach: "open",
    minor: true,
    positionals: ["project"],
    input: z.strictObject({ project, ...pageInput.shape }),
  }),
};

const schedule = { project, name: text("NAME", "The schedule's name") };

export const recurringTask = z.object({
  title: titleField,
  ...planFields,
  assignee: assigneeField,
});

export const scheduleOperations = {
  "task.schedule.add": operation<ScheduleView>()({
    summary: "Add a task again and again, by a cron expression",
    example: "AG nightly --cron '0 3 * * *' --title 'update dependencies'",
    ...byName,
    input: z.strictObject({
      ...schedule,
      cron: text("EXPRESSION", "Five fields, or six with the seconds first"),
      timezone: optionalText("ZONE", "Such as Europe/Berlin (default UTC)"),
      skip_if_open: toggle("Add no task while the last one is open, or has failed"),
      ...recurringTask.shape,
    }),
  }),
  "task.schedule.list": operation<ScheduleView[]>()({
    summary: "List the recurring tasks",
    access: "read",
    reach: "open",
    minor: true,
    input: pageInput,
  }),
  "task.schedule.remove": operation<ScheduleView>()({
    summary: "Stop a recurring task",
    example: "AG nightly",
    ...byName,
    input: z.strictObject(schedule),
  }),
};
