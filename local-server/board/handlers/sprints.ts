import { z } from "zod";
import { parseSibling, projectAs } from "../../../packages/base/core/board/actor.ts";
import { parseProse, parseTag } from "../../../packages/base/core/board/fields.ts";
import { changeable, refuse } from "../../../packages/base/core/board/moves.ts";
import { BOARD_LIMITS, isClosed } from "../../../packages/base/core/board/task.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import { pastLimit } from "../../../packages/base/core/limits.ts";
import { timestamp } from "../../../packages/base/core/text.ts";
import type { SprintView } from "../../../packages/base/protocol/board-views.ts";
import type { InputOf } from "../../../packages/base/protocol/catalogue.ts";
import type { sprintOperations } from "../../../packages/base/protocol/operations/task-projects.ts";
import type { Call, HandlersFor } from "../../base/call.ts";
import { pageOf } from "../../base/paging.ts";
import { atProject } from "../calls.ts";
import { idsOf } from "../ids.ts";
import type { Viewpoint } from "../views.ts";

export const sprint = z.object({
  project: z.string(),
  name: z.string(),
  goal: z.string().nullable(),
  createdAt: z.number(),
  completedAt: z.number().nullable(),
  carriedOver: z.int(),
  /** Its tasks that were pruned, which it still counts. */
  pruned: z.object({ tasks: z.int(), done: z.int() }).optional(),
});
export type Sprint = z.infer<typeof sprint>;

const MEMBERS = `FROM tasks INDEXED BY tasks_by_sprint LEFT JOIN task_outcomes USING (id)
  WHERE sprint = ? AND id BETWEEN ? AND ?`;

function sprintView({ board, project }: Viewpoint, shown: Sprint): SprintView {
  const { name, goal, createdAt, completedAt, carriedOver, pruned } = shown;
  const sql = `SELECT count(*) AS tasks, count(outcome) AS done ${MEMBERS}`;
  const [counts] = board.rows.select<{ tasks: number; done: number }>(sql, name, ...idsOf(project));
  return {
    name,
    goal,
    created: timestamp(createdAt),
    completed: completedAt === null ? null : timestamp(completedAt),
    tasks: (counts?.tasks ?? 0) + (pruned?.tasks ?? 0),
    done: (counts?.done ?? 0) + (pruned?.done ?? 0),
    carried_over: carriedOver,
  };
}

function running(call: Call, { project, actor }: Viewpoint, typed: string): Sprint {
  const name = parseTag("the sprint", typed);
  const found = call.services.work.sprints.get(`${project.key} ${name}`);
  if (found?.completedAt === null) return found;
  const see = `See: ${actor.program} task sprint list ${projectAs(actor, project.key)}`;
  throw found
    ? new BusError("conflict", `the sprint ${name} is completed. ${see}`)
    : new BusError("not_found", `there is no sprint ${name}. ${see}`);
}

function requireRoom(at: Viewpoint, into: Sprint, more: number): void {
  if (sprintView(at, into).tasks + more > BOARD_LIMITS.sprintTasks) {
    throw pastLimit(`the sprint ${into.name}`, BOARD_LIMITS.sprintTasks, "tasks");
  }
}

function keep(call: Call, at: Viewpoint, kept: Sprint, event: string): SprintView {
  const { project, name } = kept;
  call.services.work.sprints.set(`${project} ${name}`, kept);
  at.board.announce(`sprint.${event}`, at.actor, { project, name });
  return sprintView(at, kept);
}

function addSprint(input: InputOf<"task.sprint.add">, call: Call): SprintView {
  const at = atProject(call, input.project);
  const [project, name] = [at.project.key, parseTag("the sprint", input.name)];
  const goal = input.goal === undefined ? null : parseProse("--goal", input.goal);
  if (call.services.work.sprints.get(`${project} ${name}`)) {
    throw new BusError("conflict", `the sprint ${name} exists already: choose another name`);
  }
  const createdAt = call.services.clock.wall();
  return keep(
    call,
    at,
    { project, name, goal, createdAt, completedAt: null, carriedOver: 0 },
    "added",
  );
}

function fill(input: InputOf<"task.sprint.fill">, call: Call): SprintView {
  const at = atProject(call, input.project);
  const filled = running(call, at, input.name);
  const sprint = input.remove ? undefined : filled.name;
  if (!input.remove) requireRoom(at, filled, input.keys.length);
  at.board.decide(at.project, at.actor, (step) => {
    for (const key of input.keys) {
      const task = changeable(step, parseSibling(at.actor, at.project.key, key));
      if (input.remove && task.sprint !== filled.name) {
        refuse(step, task, `is not in ${filled.name}`);
      }
      if (task.sprint !== sprint) {
        step.change(task.number, { sprint }, "planned", { sprint: sprint ?? null });
      }
    }
  });
  return sprintView(at, filled);
}

function complete(input: InputOf<"task.sprint.complete">, call: Call): SprintView {
  const { clock } = call.services;
  const at = atProject(call, input.project);
  const ending = running(call, at, input.name);
  const into = input.into === undefined ? undefined : running(call, at, input.into);
  if (into === ending) throw new BusError("invalid", "--into names the sprint that is ending");
  const carriedOver = at.board.decide(at.project, at.actor, (step) => {
    const members = at.board.rows.find(`SELECT id ${MEMBERS}`, ending.name, ...idsOf(at.project));
    const open = members.map(({ task }) => task).filter((task) => !isClosed(task));
    if (into) requireRoom(at, into, open.length);
    for (const { number } of open) {
      step.note(number, { sprint: into?.name }, "planned", { sprint: into?.name ?? null });
    }
    return open.length;
  });
  return keep(call, at, { ...ending, completedAt: clock.wall(), carriedOver }, "completed");
}

function listSprints(input: InputOf<"task.sprint.list">, call: Call): SprintView[] {
  const at = atProject(call, input.project);
  const sprints = call.services.work.sprints
    .values()
    .filter(({ project }) => project === at.project.key)
    .sort((a, b) => a.createdAt - b.createdAt);
  return pageOf(sprints, input, call).map((listed) => sprintView(at, listed));
}

export const sprintHandlers: HandlersFor<typeof sprintOperations> = {
  "task.sprint.add": addSprint,
  "task.sprint.fill": fill,
  "task.sprint.complete": complete,
  "task.sprint.list": listSprints,
};
