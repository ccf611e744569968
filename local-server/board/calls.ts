import { type Actor, actorAt } from "../../packages/base/core/board/actor.ts";
import { parseProjectName, parseTaskName } from "../../packages/base/core/board/keys.ts";
import type { BoardStep } from "../../packages/base/core/board/step.ts";
import type { Task } from "../../packages/base/core/board/task.ts";
import { BusError } from "../../packages/base/core/errors.ts";
import type { TaskReceipt } from "../../packages/base/protocol/board-views.ts";
import { Call, type Caller } from "../base/call.ts";
import type { Services } from "../services.ts";
import { detailOf, receiptOf, type Viewpoint } from "./views.ts";

/** A call that the relay forwarded. Its thread is `thread@server`, which the relay has proved. */
export class Visit extends Call {
  readonly address: string;
  /** The sender's server and its id for this call. */
  readonly request: string;

  constructor(
    caller: Caller & { thread: string },
    services: Services,
    request: string,
    readonly capabilities: string[],
  ) {
    super(caller, services);
    this.address = caller.thread;
    this.request = request;
  }

  override thread(): string {
    return this.address;
  }
}

export function actorOf({ caller, services }: Call): Actor {
  return actorAt(caller.thread, caller.program, services.link.server);
}

export function atProject(call: Call, typed: string): Viewpoint {
  const { board } = call.services.work;
  const actor = actorOf(call);
  return { board, actor, project: board.projects.require(parseProjectName(typed), actor) };
}

export function atTask(call: Call, typed: string): Viewpoint & { number: number } {
  const { board } = call.services.work;
  const [actor, name] = [actorOf(call), parseTaskName(typed)];
  return { board, actor, project: board.projects.require(name, actor), number: name.number };
}

/** Runs a rule on one task, unless the caller's copy of it is stale. */
export function changeTask(
  call: Call,
  { key, expected_revision }: { key: string; expected_revision?: number },
  rule: (step: BoardStep, number: number, at: Viewpoint) => unknown,
): TaskReceipt {
  const at = atTask(call, key);
  const { board, project, actor, number } = at;
  const step = board.decide(project, actor, (step) => {
    const task = step.get(number);
    if ((expected_revision ?? task.revision) !== task.revision) throw stale(at, step, task);
    rule(step, number, at);
    return step;
  });
  return receiptOf(at, step.get(number));
}

function stale(at: Viewpoint, step: BoardStep, task: Task): BusError {
  const { number, revision, state, title } = task;
  return new BusError(
    "conflict",
    `${step.key(number)} has changed: it is at revision ${revision} (${state}: ${title}). ` +
      `Nothing was changed. Read it again: ${step.command("show", number)}`,
    { task: detailOf(at, task, []) },
  );
}
