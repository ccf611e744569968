import {
  type Actor,
  actorAt,
  type BoardStep,
  parseProjectName,
  parseTaskName,
} from "../../packages/base/core/board/index.ts";
import { BusError } from "../../packages/base/core/index.ts";
import type { TaskReceipt } from "../../packages/base/protocol/index.ts";
import { Call, type CallBasics, type Caller } from "../base/index.ts";
import type { ClaimNeeds } from "../claim-verbs/index.ts";
import type { Streams } from "../events/index.ts";
import type { PeerList } from "../peers/index.ts";
import type { Board, Decided } from "./board.ts";
import type { StoredProject } from "./projects.ts";
import { detailOf, receiptOf } from "./views.ts";

export interface BoardNeeds extends ClaimNeeds {
  peers: PeerList;
  board: Board;
  streams: Streams;
}

export type BoardCall = Call<BoardNeeds>;
export type BoardHandler<Input, Result> = (input: Input, call: BoardCall) => Result;

/** A call that the relay forwarded. Its thread is `thread@server`, which the relay has proved. */
export class RemoteCall<Needs extends BoardNeeds = BoardNeeds> extends Call<Needs> {
  /** `request` is the sender's server and its id for this call. */
  constructor(
    override readonly caller: Caller & { thread: string },
    services: Needs & CallBasics,
    readonly request: string,
    readonly capabilities: string[],
  ) {
    super(caller, services);
  }

  override thread(): string {
    return this.caller.thread;
  }
}

export function actorOf({ caller, services }: BoardCall): Actor {
  return actorAt(caller.thread, caller.program, services.link.server);
}

export function projectNamed(call: BoardCall, typed: string): StoredProject {
  return call.services.board.projects.require(parseProjectName(typed), actorOf(call));
}

/** Runs a rule as the caller, in the project that it typed. */
export function onProject<T>(
  call: BoardCall,
  typed: string,
  rule: (step: BoardStep) => T,
): Decided<T> {
  return call.services.board.decide(projectNamed(call, typed), rule, actorOf(call));
}

/** Runs a rule as the caller, on the task that it typed. */
export function onTask<T>(
  call: BoardCall,
  typed: string,
  rule: (step: BoardStep, number: number) => T,
): Decided<T> & { number: number } {
  const { board } = call.services;
  const [actor, name] = [actorOf(call), parseTaskName(typed)];
  const { number } = name;
  const project = board.projects.require(name, actor);
  return { number, ...board.decide(project, (step) => rule(step, number), actor) };
}

type TaskSeen = { key: string; expected_revision?: number };

/** The handler that runs `rule` on one task, unless the caller's copy of it is stale. */
export function changing<Input>(
  rule: (step: BoardStep, number: number, input: Input, call: BoardCall) => unknown,
): BoardHandler<Input & TaskSeen, TaskReceipt> {
  return (input: Input & TaskSeen, call: BoardCall): TaskReceipt => {
    const { key, expected_revision } = input;
    const { step, number } = onTask(call, key, (step, number) => {
      if (expected_revision !== undefined) requireRevision(step, number, expected_revision);
      rule(step, number, input, call);
    });
    return receiptOf(step, step.get(number));
  };
}

function requireRevision(step: BoardStep, number: number, expected: number): void {
  const task = step.get(number);
  const { revision, state, title } = task;
  if (revision === expected) return;
  throw new BusError(
    "conflict",
    `${step.key(number)} has changed: it is at revision ${revision} (${state}: ${title}). ` +
      `Nothing was changed. Read it again: ${step.command("show", number)}`,
    { task: detailOf(step, task, []) },
  );
}
