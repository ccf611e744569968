import {
  addSchedule,
  addSprint,
  BOARD_LIMITS,
  type BoardStep,
  cap,
  completeSprint,
  configure,
  dismissRemoteWorkers,
  fillSprint,
  parseProjectName,
  removeSchedule,
  type Sprint,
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
import { type BoardCall, type BoardNeeds, onProject, projectNamed } from "../calls.ts";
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

function setCap(input: InputOf<"task.cap">, call: BoardCall): view.ProjectView {
  if ((input.most === undefined) !== !!input.none) {
    throw new BusError("invalid", "give either a number or --none");
  }
  return projectView(onProject(call, input.project, (step) => cap(step, input)).project);
}

function pausing(
  paused: boolean,
): (input: InputOf<"task.pause">, call: BoardCall) => view.ProjectView {
  return (input: InputOf<"task.pause">, call: BoardCall): view.ProjectView =>
    projectView(onProject(call, input.project, (step) => configure(step, { paused })).project);
}

function share(input: InputOf<"task.share">, call: BoardCall): view.ProjectView {
  const { link } = call.services;
  link.requireConfigured();
  const { project } = onProject(call, input.project, (step) => configure(step, { shared: true }));
  call.notes.push(`joined threads of other servers reach it as ${project.key}@${link.server}`);
  return projectView(project);
}

function unshare(input: InputOf<"task.unshare">, call: BoardCall): view.ProjectView {
  call.services.board.decide(projectNamed(call, input.project), dismissRemoteWorkers);
  const { project } = onProject(call, input.project, (step) => configure(step, { shared: false }));
  return projectView(project);
}

function onSprint<Input>(
  rule: (step: BoardStep, input: Input) => Sprint,
): (input: Input & { project: string }, call: BoardCall) => view.SprintView {
  return (input: Input & { project: string }, call: BoardCall): view.SprintView => {
    const { project, result } = onProject(call, input.project, (step) => rule(step, input));
    return sprintView(project, result);
  };
}

function listSprints(input: InputOf<"task.sprint.list">, call: BoardCall): view.SprintView[] {
  const project = projectNamed(call, input.project);
  const sprints = [...project.sprints.values()].sort((a, b) => a.createdAt - b.createdAt);
  return call.page(sprints, input).map((sprint) => sprintView(project, sprint));
}

function scheduleTask(input: InputOf<"task.schedule.add">, call: BoardCall): view.ScheduleView {
  const { project, ...typed } = input;
  return scheduleView(onProject(call, project, (step) => addSchedule(step, typed)).result);
}

function unschedule(input: InputOf<"task.schedule.remove">, call: BoardCall): view.ScheduleView {
  const { project, name } = input;
  return scheduleView(onProject(call, project, (step) => removeSchedule(step, name)).result);
}

function listSchedules(input: InputOf<"task.schedule.list">, call: BoardCall): view.ScheduleView[] {
  const all = call.services.board.projects.all.flatMap(({ schedules }) => [...schedules.values()]);
  return call.page(all, input).map(scheduleView);
}

export const projectHandlers: HandlersFor<
  typeof projectOperations & typeof sprintOperations & typeof scheduleOperations,
  BoardNeeds
> = {
  "task.project.add": addProject,
  "task.project.list": listProjects,
  "task.pause": pausing(true),
  "task.resume": pausing(false),
  "task.share": share,
  "task.unshare": unshare,
  "task.cap": setCap,
  "task.sprint.add": onSprint(addSprint),
  "task.sprint.fill": onSprint(fillSprint),
  "task.sprint.complete": onSprint(completeSprint),
  "task.sprint.list": listSprints,
  "task.schedule.add": scheduleTask,
  "task.schedule.list": listSchedules,
  "task.schedule.remove": unschedule,
};
