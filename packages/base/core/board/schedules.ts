import { BusError, boundedText, LIMITS } from "../index.ts";
import { projectAs } from "./actor.ts";
import { firstOccurrence } from "./cron.ts";
import { parseTag } from "./fields.ts";
import * as planning from "./planning.ts";
import type { Schedule } from "./records.ts";
import { BoardStep } from "./step.ts";

type TypedSchedule = Schedule["task"] & {
  project: string;
  name: string;
  cron: string;
  timezone?: string;
  skip_if_open?: boolean;
};

export function add(step: BoardStep, typed: TypedSchedule): Schedule {
  const { project, claims, actor } = step;
  const { project: _typedProject, name: typedName, cron, timezone = "UTC", ...rest } = typed;
  const { skip_if_open: skipIfOpen = false, ...fields } = rest;
  const name = parseTag("the schedule", typedName);
  if (project.schedules.has(name)) {
    const command = `${actor.program} task schedule remove ${projectAs(actor, project.key)} ${name}`;
    throw new BusError(
      "conflict",
      `the schedule ${name} exists already. To replace it, first: ${command}`,
    );
  }
  // This step is never committed. It refuses a bad field now, and not at the first occurrence.
  const { title, assignee } = planning.add(new BoardStep(project, claims, actor), fields).task;
  const timing = {
    cron: boundedText("--cron", cron, LIMITS.descriptionChars),
    timezone: boundedText("--timezone", timezone, LIMITS.descriptionChars),
  };
  const [task, nextAt] = [{ ...fields, title, assignee }, firstOccurrence(timing, step.now)];
  const creator = actor.address ?? undefined;
  const value = { project: project.key, name, ...timing, task, nextAt, creator, skipIfOpen };
  step.write({ table: "schedule", name, value }, "schedule.added", { name });
  return value;
}

export function remove(step: BoardStep, typed: { name: string }): Schedule {
  const name = parseTag("the schedule", typed.name);
  const found = step.project.schedules.get(name);
  if (!found) {
    const list = `${step.actor.program} task schedule list`;
    throw new BusError("not_found", `there is no schedule ${name}. See: ${list}`);
  }
  step.write({ table: "schedule", name, value: null }, "schedule.removed", { name });
  return found;
}
