import {
  addGraph,
  type BoardStep,
  move,
  planning,
  retry,
  type Sprint,
  schedules,
  setLink,
  settings,
  sprints,
} from "../core/board/index.ts";
import type { InputOf, view } from "../protocol/index.ts";
import type { RunningVerb } from "./call.ts";
import { type BoardVerb, changing } from "./changing.ts";
import { addedOf, scheduleOf } from "./views.ts";

function addOne(input: InputOf<"task.add">, call: RunningVerb): view.AddedTask {
  const { step, result } = call.decide((step) => {
    const added = planning.add(step, input);
    if (!added.duplicate) call.requireWorker(step, added.task.assignee);
    return added;
  });
  if (result.duplicate) call.notes.push("a task with this unique key exists, so nothing was added");
  return addedOf(step, result);
}

function addMany({ tasks }: InputOf<"task.add-many">, call: RunningVerb): view.AddedTask[] {
  const { step, result } = call.decide((step) => {
    const added = addGraph(step, tasks);
    for (const { task, duplicate } of added)
      if (!duplicate) call.requireWorker(step, task.assignee);
    return added;
  });
  return result.map((added) => addedOf(step, added));
}

function addSchedule(input: InputOf<"task.schedule.add">, call: RunningVerb): view.ScheduleView {
  const { result } = call.decide((step) => {
    const added = schedules.add(step, input);
    call.requireWorker(step, added.task.assignee);
    return added;
  });
  return scheduleOf(call.caller.actor, result);
}

function removeSchedule(
  input: InputOf<"task.schedule.remove">,
  call: RunningVerb,
): view.ScheduleView {
  return scheduleOf(call.caller.actor, call.decide((step) => schedules.remove(step, input)).result);
}

function onProject<Input>(rule: (step: BoardStep, input: Input) => void): BoardVerb<Input, null> {
  return (input: Input, call: RunningVerb): null => {
    call.decide((step) => rule(step, input));
    return null;
  };
}

function onSprint<Input>(
  rule: (step: BoardStep, input: Input) => Sprint,
): BoardVerb<Input, { name: string }> {
  return (input: Input, call: RunningVerb): { name: string } => ({
    name: call.decide((step) => rule(step, input)).result.name,
  });
}

export const planningVerbs = {
  "task.add": addOne,
  "task.add-many": addMany,
  "task.edit": changing<InputOf<"task.edit">>(planning.edit),
  "task.move": changing(move),
  "task.assign": changing<InputOf<"task.assign">>((step, number, input, call) =>
    call.requireWorker(step, planning.assign(step, number, input).assignee),
  ),
  "task.link": changing<InputOf<"task.link">>((step, number, input) =>
    setLink(step, number, input, true),
  ),
  "task.unlink": changing<InputOf<"task.unlink">>((step, number, input) =>
    setLink(step, number, input, false),
  ),
  "task.comment": changing(planning.comment),
  "task.retry": changing(retry),
  "task.signal": changing(planning.signal),
  "task.pause": onProject((step) => settings.configure(step, { paused: true })),
  "task.resume": onProject((step) => settings.configure(step, { paused: false })),
  "task.cap": onProject(settings.cap),
  "task.sprint.add": onSprint(sprints.add),
  "task.sprint.fill": onSprint(sprints.fill),
  "task.sprint.complete": onSprint(sprints.complete),
  "task.schedule.add": addSchedule,
  "task.schedule.remove": removeSchedule,
};
