import {
  BOARD_LIMITS,
  type BoardStep,
  type ProjectRecord,
  parseProjectName,
  schedules,
  settings,
  sprints,
  taskNamedBy,
} from "../../../packages/base/core/board/index.ts";
import { BusError, boundedText } from "../../../packages/base/core/index.ts";
import type {
  InputOf,
  projectOperations,
  scheduleOperations,
  sprintOperations,
  view,
} from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import {
  type BoardCall,
  type BoardHandler,
  type BoardNeeds,
  onProject,
  projectNamed,
} from "../calls.ts";
import type { StoredProject } from "../projects.ts";
import { projectView, scheduleView, sprintView } from "../views.ts";

/** A plain claim on one of its keys would stand in the way of that task's lease. */
function requireUnclaimed({ services, caller }: BoardCall, project: string): void {
  const tables = [services.claims.catchUp(), services.shared.own.catchUp()];
  const inTheWay = tables
    .flatMap(({ holdings, waiters }) => [...holdings.values(), ...waiters.values()])
    .filter((claim) => !("lapsed" in claim && claim.lapsed))
    .find(({ key }) => taskNamedBy(key)?.project === project);
  if (!inTheWay) return;
  throw new BusError(
    "conflict",
    `${inTheWay.owner} has a claim on ${inTheWay.key}, which would be a task's lease. Wait for it to end, or choose another key. See: ${caller.program} claims`,
  );
}

function addProject(input: InputOf<"task.project.add">, call: BoardCall): view.ProjectView {
  const { board } = call.services;
  const { project: key, server } = parseProjectName(input.project);
  const name =
    input.name === undefined ? null : boundedText("--name", input.name, BOARD_LIMITS.titleChars);
  if (server !== null) {
    throw new BusError("invalid", `a project is started on its own server: write ${key}`);
  }
  if (board.projects.get(key)) {
    const list = `${call.caller.program} task list ${key}`;
    throw new BusError("conflict", `${key} exists already. See: ${list}`);
  }
  requireUnclaimed(call, key);
  board.announce("project.added", call.caller.thread, { project: key });
  return projectView(board.projects.add(key, name));
}

function listProjects(input: InputOf<"task.project.list">, call: BoardCall): view.ProjectView[] {
  call.services.claims.catchUp();
  return call.page(call.services.board.projects.all, input).map(projectView);
}

/** The handler that runs `rule` in the project that its input names, and answers with `show`. */
function inProject<Input, Result, View>(
  rule: (step: BoardStep, input: Input) => Result,
  show: (project: StoredProject, result: Result) => View,
): BoardHandler<Input & { project: string }, View> {
  return (input: Input & { project: string }, call: BoardCall): View => {
    const { project, result } = onProject(call, input.project, (step) => rule(step, input));
    return show(project, result);
  };
}

function configuring(
  changed: Partial<ProjectRecord>,
): BoardHandler<{ project: string }, view.ProjectView> {
  return inProject((step) => settings.configure(step, changed), projectView);
}

function share(input: InputOf<"task.share">, call: BoardCall): view.ProjectView {
  const { link } = call.services;
  link.requireConfigured();
  const project = configuring({ shared: true })(input, call);
  call.notes.push(`joined threads of other servers reach it as ${project.key}@${link.server}`);
  return project;
}

function unshare(input: InputOf<"task.unshare">, call: BoardCall): view.ProjectView {
  call.services.board.decide(projectNamed(call, input.project), settings.dismissRemoteWorkers);
  return configuring({ shared: false })(input, call);
}

function listSprints(input: InputOf<"task.sprint.list">, call: BoardCall): view.SprintView[] {
  const project = projectNamed(call, input.project);
  const all = [...project.sprints.values()].sort((a, b) => a.createdAt - b.createdAt);
  return call.page(all, input).map((sprint) => sprintView(project, sprint));
}

function listSchedules(input: InputOf<"task.schedule.list">, call: BoardCall): view.ScheduleView[] {
  const { projects } = call.services.board;
  const all = projects.all.flatMap((project) => [...project.schedules.values()]);
  return call.page(all, input).map(scheduleView);
}

export const projectHandlers: HandlersFor<
  typeof projectOperations & typeof sprintOperations & typeof scheduleOperations,
  BoardNeeds
> = {
  "task.project.add": addProject,
  "task.project.list": listProjects,
  "task.pause": configuring({ paused: true }),
  "task.resume": configuring({ paused: false }),
  "task.share": share,
  "task.unshare": unshare,
  "task.cap": inProject(settings.cap, projectView),
  "task.sprint.add": inProject(sprints.add, sprintView),
  "task.sprint.fill": inProject(sprints.fill, sprintView),
  "task.sprint.complete": inProject(sprints.complete, sprintView),
  "task.sprint.list": listSprints,
  "task.schedule.add": inProject(schedules.add, (_, added) => scheduleView(added)),
  "task.schedule.list": listSchedules,
  "task.schedule.remove": inProject(schedules.remove, (_, removed) => scheduleView(removed)),
};
