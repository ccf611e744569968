import { scheduleOf } from "../../../packages/base/board/index.ts";
import {
  BOARD_LIMITS,
  isShared,
  parseProjectName,
  taskNamedBy,
} from "../../../packages/base/core/board/index.ts";
import { assert, BusError, boundedText } from "../../../packages/base/core/index.ts";
import type {
  InputOf,
  projectOperations,
  scheduleOperations,
  sprintOperations,
  view,
} from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import { tablesOf } from "../../claim-verbs/index.ts";
import { type BoardCall, type BoardHandler, type BoardNeeds, readerOf } from "../calls.ts";
import { projectsToRead, projectToRead } from "../copies/reading.ts";
import { perform, verb } from "../perform.ts";
import type { StoredProject } from "../projects.ts";
import { projectView, sprintView } from "../views.ts";
import { share, unshare } from "./sharing.ts";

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
  const { board, copies, link } = call.services;
  const { project: key, server } = parseProjectName(input.project);
  const name =
    input.name === undefined ? null : boundedText("--name", input.name, BOARD_LIMITS.titleChars);
  if (server !== null) {
    throw new BusError("invalid", `a project is started on its own server: write ${key}`);
  }
  const [twin] = copies.sharedAs(key);
  if (twin || board.projects.isTaken(key)) {
    const list = `${call.caller.program} task list ${key}`;
    const as = twin && !board.projects.get(key) ? `, shared as ${twin}` : "";
    throw new BusError("conflict", `${key} exists already${as}. See: ${list}`);
  }
  requireUnclaimed(call, key);
  if (link.config && !link.up) {
    call.notes.push(
      `this server is not connected now, so another may have shared a project ${key} meanwhile. See: ${call.caller.program} task project list`,
    );
  }
  board.announce("project.added", call.caller.thread, { project: key });
  return viewOf(call, board.projects.add(key, name));
}

async function listProjects(
  input: InputOf<"task.project.list">,
  call: BoardCall,
): Promise<view.ProjectView[]> {
  const page = call.page(await projectsToRead(call), input);
  return page.map(({ project, age }) => ({ ...viewOf(call, project), ...age }));
}

function viewOf(call: BoardCall, project: StoredProject): view.ProjectView {
  const { services, caller } = call;
  const tables = tablesOf(services, isShared(project.key));
  return projectView(project, services.board.actorFor(project.key, caller), tables);
}

function onProject<Name extends "task.pause" | "task.resume" | "task.cap">(
  name: Name,
): BoardHandler<InputOf<Name>, Promise<view.ProjectView>> {
  return async (input: InputOf<Name>, call: BoardCall): Promise<view.ProjectView> =>
    viewOf(call, await (await perform(name, input, call)).rows());
}

function onSprint<Name extends "task.sprint.add" | "task.sprint.fill" | "task.sprint.complete">(
  name: Name,
): BoardHandler<InputOf<Name>, Promise<view.SprintView>> {
  return async (input: InputOf<Name>, call: BoardCall): Promise<view.SprintView> => {
    const { result, rows } = await perform(name, input, call);
    const project = await rows();
    const sprint = project.sprints.get(result.name);
    assert(sprint, "a sprint is never removed");
    return sprintView(project, sprint);
  };
}

async function listSprints(
  input: InputOf<"task.sprint.list">,
  call: BoardCall,
): Promise<view.SprintView[]> {
  const { project } = await projectToRead(call, parseProjectName(input.project));
  const all = [...project.sprints.values()].sort((a, b) => a.createdAt - b.createdAt);
  return call.page(all, input).map((sprint) => sprintView(project, sprint));
}

async function listSchedules(
  input: InputOf<"task.schedule.list">,
  call: BoardCall,
): Promise<view.ScheduleView[]> {
  const all = (await projectsToRead(call)).flatMap(({ project }) =>
    [...project.schedules.values()].map((schedule) => ({ project, schedule })),
  );
  const page = call.page(all, input);
  return page.map(({ project, schedule }) => scheduleOf(readerOf(call, project), schedule));
}

export const projectHandlers: HandlersFor<
  typeof projectOperations & typeof sprintOperations & typeof scheduleOperations,
  BoardNeeds
> = {
  "task.project.add": addProject,
  "task.project.list": listProjects,
  "task.pause": onProject("task.pause"),
  "task.resume": onProject("task.resume"),
  "task.share": async (input: InputOf<"task.share">, call: BoardCall): Promise<view.ProjectView> =>
    viewOf(call, await share(input, call)),
  "task.unshare": async (
    input: InputOf<"task.unshare">,
    call: BoardCall,
  ): Promise<view.ProjectView> => viewOf(call, await unshare(input, call)),
  "task.cap": onProject("task.cap"),
  "task.sprint.add": onSprint("task.sprint.add"),
  "task.sprint.fill": onSprint("task.sprint.fill"),
  "task.sprint.complete": onSprint("task.sprint.complete"),
  "task.sprint.list": listSprints,
  "task.schedule.add": verb("task.schedule.add"),
  "task.schedule.list": listSchedules,
  "task.schedule.remove": verb("task.schedule.remove"),
};
