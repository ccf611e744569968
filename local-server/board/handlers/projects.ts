import { parseTag } from "../../../packages/base/core/board/fields.ts";
import { parseProjectName, taskNamedBy } from "../../../packages/base/core/board/keys.ts";
import { BOARD_LIMITS } from "../../../packages/base/core/board/task.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import { boundedText, pastLimit } from "../../../packages/base/core/limits.ts";
import { isRemote } from "../../../packages/base/core/names.ts";
import type { ProjectView } from "../../../packages/base/protocol/board-views.ts";
import type { InputOf, ResultOf } from "../../../packages/base/protocol/catalogue.ts";
import type { projectOperations } from "../../../packages/base/protocol/operations/task-projects.ts";
import type { Call, HandlersFor } from "../../base/call.ts";
import { pageOf } from "../../base/paging.ts";
import { THE_BUS } from "../board.ts";
import { actorOf, atProject } from "../calls.ts";
import type { Project } from "../projects.ts";

function projectView({ services }: Call, project: Project): ProjectView {
  const { key, name, paused, shared, cap, groupCaps, counts } = project;
  const group_caps = Object.fromEntries(groupCaps.map(({ group, most }) => [group, most]));
  const waiting = services.work.waitList.of(project).map(({ address }) => address);
  return { key, name, paused, shared, cap, group_caps, counts: { ...counts }, waiting };
}

/** A plain claim on one of its keys would stand in the way of that task's lease. */
function requireUnclaimed({ services, caller }: Call, project: string): void {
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

function addProject(input: InputOf<"task.project.add">, call: Call): ProjectView {
  const { board } = call.services.work;
  const { project: key, server } = parseProjectName(input.project);
  const name =
    input.name === undefined ? null : boundedText("--name", input.name, BOARD_LIMITS.titleChars);
  if (server !== null) {
    throw new BusError("invalid", `a project is started on its own server: write ${key}`);
  }
  if (board.projects.get(key)) {
    throw new BusError(
      "conflict",
      `${key} exists already. See: ${call.caller.program} task list ${key}`,
    );
  }
  requireUnclaimed(call, key);
  board.announce("project.added", actorOf(call), { project: key });
  return projectView(call, board.projects.add(key, name));
}

function configure(
  call: Call,
  typed: string,
  settings: (project: Project) => Partial<Project>,
): ProjectView {
  const { board, project, actor } = atProject(call, typed);
  const changed = settings(project);
  board.projects.save(Object.assign(project, changed));
  board.announce("project.changed", actor, { project: project.key, ...changed });
  board.stirred.emit(project);
  return projectView(call, project);
}

function cap({ project, most, group, none }: InputOf<"task.cap">, call: Call): ProjectView {
  if ((most === undefined) !== !!none) {
    throw new BusError("invalid", "give either a number or --none");
  }
  return configure(call, project, ({ groupCaps }) => {
    if (group === undefined) return { cap: most ?? null };
    const name = parseTag("--group", group);
    const others = groupCaps.filter((capped) => capped.group !== name);
    if (most !== undefined && others.length >= BOARD_LIMITS.groupCaps) {
      throw pastLimit("one more capped group", BOARD_LIMITS.groupCaps, "in a project");
    }
    return { groupCaps: most === undefined ? others : [...others, { group: name, most }] };
  });
}

function share({ project }: InputOf<"task.share">, call: Call): ProjectView {
  const { link } = call.services;
  link.requireConfigured();
  const shared = configure(call, project, () => ({ shared: true }));
  call.notes.push(`joined threads of other servers reach it as ${shared.key}@${link.server}`);
  return shared;
}

function unshare(input: InputOf<"task.unshare">, call: Call): ProjectView {
  const { leases, waitList } = call.services.work;
  const why = "the project is no longer shared";
  return configure(call, input.project, (closed) => {
    waitList.end(({ project, address }) => project === closed.key && isRemote(address), why);
    leases.giveBack(
      ({ holder = "" }, project) => (project === closed && isRemote(holder) ? THE_BUS : undefined),
      why,
    );
    return { shared: false };
  });
}

export const projectHandlers: HandlersFor<typeof projectOperations> = {
  "task.project.add": addProject,
  "task.project.list"(input: InputOf<"task.project.list">, call: Call): ProjectView[] {
    call.services.claims.catchUp();
    return pageOf(call.services.work.board.projects.list(), input, call).map((project) =>
      projectView(call, project),
    );
  },
  "task.pause": ({ project }: InputOf<"task.pause">, call: Call): ResultOf<"task.pause"> =>
    configure(call, project, () => ({ paused: true })),
  "task.resume": ({ project }: InputOf<"task.resume">, call: Call): ResultOf<"task.resume"> =>
    configure(call, project, () => ({ paused: false })),
  "task.share": share,
  "task.unshare": unshare,
  "task.cap": cap,
};
