import { BusError, pastLimit } from "../index.ts";
import { projectAs } from "./actor.ts";
import { parseProse, parseTag } from "./fields.ts";
import { changeable, refuse } from "./moves.ts";
import type { Sprint } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { BOARD_LIMITS, isClosed } from "./task.ts";

export function add(step: BoardStep, typed: { name: string; goal?: string }): Sprint {
  const name = parseTag("the sprint", typed.name);
  const goal = typed.goal === undefined ? null : parseProse("--goal", typed.goal);
  if (step.project.sprints.has(name)) {
    throw new BusError("conflict", `the sprint ${name} exists already: choose another name`);
  }
  const times = { createdAt: step.now, completedAt: null };
  const counts = { carriedOver: 0, prunedTasks: 0, prunedDone: 0 };
  const value = { project: step.project.key, name, goal, ...times, ...counts };
  step.write({ table: "sprint", value }, "sprint.added", { name });
  return value;
}

export function fill(
  step: BoardStep,
  { name, keys, remove }: { name: string; keys: string[]; remove?: boolean },
): Sprint {
  const filled = running(step, name);
  const sprint = remove ? undefined : filled.name;
  if (!remove) requireRoom(step, filled, keys.length);
  for (const key of keys) {
    const task = changeable(step, step.numberOf(key));
    if (remove && task.sprint !== filled.name) refuse(step, task, `is not in ${filled.name}`);
    if (task.sprint === sprint) continue;
    step.change(task.number, { sprint }, "planned", { sprint: sprint ?? null });
  }
  return filled;
}

/** Its open tasks leave it, for the sprint `into` if there is one. */
export function complete(step: BoardStep, typed: { name: string; into?: string }): Sprint {
  const ending = running(step, typed.name);
  const into = typed.into === undefined ? undefined : running(step, typed.into);
  if (into === ending) throw new BusError("invalid", "--into names the sprint that is ending");
  const members = step.project.source.inSprint(ending.name);
  const open = members.filter((number) => !isClosed(step.get(number)));
  if (into) requireRoom(step, into, open.length);
  for (const number of open) {
    step.note(number, { sprint: into?.name }, "planned", { sprint: into?.name ?? null });
  }
  const value = { ...ending, completedAt: step.now, carriedOver: open.length };
  step.write({ table: "sprint", value }, "sprint.completed", { name: value.name });
  return value;
}

function running({ project, actor }: BoardStep, typed: string): Sprint {
  const name = parseTag("the sprint", typed);
  const found = project.sprints.get(name);
  if (found?.completedAt === null) return found;
  const see = `See: ${actor.program} task sprint list ${projectAs(actor, project.key)}`;
  throw found
    ? new BusError("conflict", `the sprint ${name} is completed. ${see}`)
    : new BusError("not_found", `there is no sprint ${name}. ${see}`);
}

function requireRoom({ project }: BoardStep, { name, prunedTasks }: Sprint, more: number): void {
  if (project.source.inSprint(name).length + prunedTasks + more > BOARD_LIMITS.sprintTasks) {
    throw pastLimit(`the sprint ${name}`, BOARD_LIMITS.sprintTasks, "tasks");
  }
}
