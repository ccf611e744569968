import {
  type BoardStep,
  DEFAULT_LEASE_MS,
  enter,
  type LeaseRequest,
  LONGEST_LEASE_MS,
  limitOn,
  parseOptionalReason,
  parseTags,
  type Task,
  take,
  waitList,
  work,
} from "../../../packages/base/core/board/index.ts";
import {
  BusError,
  parseDuration,
  parseReason,
  parseWait,
  SECOND,
} from "../../../packages/base/core/index.ts";
import type { InputOf, view, workOperations } from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import {
  actorOf,
  type BoardCall,
  type BoardHandler,
  type BoardNeeds,
  changing,
  onProject,
  onTask,
  projectNamed,
  RemoteCall,
} from "../calls.ts";
import type { StoredProject } from "../projects.ts";
import { leasedOf, receiptOf } from "../views.ts";

/** Short enough for a forwarded call to be answered in time. */
const POLL_MS = 3 * SECOND;

function requestOf(call: BoardCall, typed: { ttl?: string; labels?: string[] }): LeaseRequest {
  const { ttl, labels = [] } = typed;
  const ttlMs =
    ttl === undefined ? DEFAULT_LEASE_MS : parseDuration("--ttl", ttl, LONGEST_LEASE_MS);
  const address = call.thread();
  const remote = call instanceof RemoteCall ? call : undefined;
  const { capabilities = [] } = remote ?? call.services.board.capabilities.get(address) ?? {};
  const request = remote?.request;
  return { address, capabilities, labels: parseTags("--label", labels), ttlMs, request };
}

function lease(
  call: BoardCall,
  project: StoredProject,
  wanted: LeaseRequest,
  count: number,
): view.LeasedTask[] {
  const { board } = call.services;
  board.serveWaits();
  const rule = (step: BoardStep): view.LeasedTask[] =>
    waitList.leaseNext(step, wanted, count).map((granted) => leasedOf(step, granted));
  return board.decide(project, rule, actorOf(call)).result;
}

/** A new lease that never reaches its caller is given back. A remote caller's server sees to that. */
function handOver(call: BoardCall, claimed: view.LeasedTask): view.NextResult {
  const undo = (step: BoardStep, number: number): void => {
    if (step.holdingOf(number)?.token !== claimed.token) return;
    work.giveBack(step, number, "its lease never reached the worker");
  };
  call.handover = {
    written: (): Promise<void> => Promise.resolve(),
    abandoned: (): void => call.services.store.afterCommit(() => onTask(call, claimed.key, undo)),
  };
  return { claimed };
}

async function next(input: InputOf<"task.next">, call: BoardCall): Promise<view.NextResult> {
  const { board, clock, store } = call.services;
  const maxWaitMs = parseWait(input, LONGEST_LEASE_MS);
  for (const until = clock.steady() + (input.poll ? POLL_MS : 0); ; ) {
    const [project, wanted] = [projectNamed(call, input.project), requestOf(call, input)];
    const [claimed] = lease(call, project, wanted, 1);
    if (claimed) return handOver(call, claimed);
    const leftMs = until - clock.steady();
    if (leftMs <= 0) {
      const limit = limitOn(project);
      if (limit) call.notes.push(limit);
      if (maxWaitMs === null) return { claimed: null };
      call.notes.push("a message will bring you a task, so there is no need to poll");
      const joined = onProject(call, input.project, (step) =>
        waitList.join(step, wanted, maxWaitMs),
      );
      return { claimed: null, waiting: joined.result };
    }
    await board.pollers.sleep(project.key, leftMs, call.signal());
    // Rejects if the server has dropped this board meanwhile.
    await store.durable();
    if (call.signal().aborted) return { claimed: null };
  }
}

function takeOne(input: InputOf<"task.take">, call: BoardCall): view.NextResult {
  call.services.board.serveWaits();
  const { step, number, result } = onTask(call, input.key, (step, number) =>
    take(step, number, requestOf(call, input)),
  );
  const claimed = leasedOf(step, result);
  // A renewal changes no task.
  return step.tasks.has(number) ? handOver(call, claimed) : { claimed };
}

/** The handler of a verb that ends the caller's lease by `rule`. */
function ending<Input extends { key: string; token?: number }>(
  rule: (step: BoardStep, task: Task, input: Input) => unknown,
): BoardHandler<Input, view.TaskReceipt> {
  return changing((step, number, input, call) => {
    call.thread();
    rule(step, work.held(step, number, input.token), input);
  });
}

function done(input: InputOf<"task.done">, call: BoardCall): view.DoneResult {
  if (input.labels && !input.next) throw new BusError("invalid", "--label goes with --next");
  const wanted = requestOf(call, input);
  const { project, step, number } = onTask(call, input.key, (step, number) => {
    work.submit(step, work.held(step, number, input.token), "done", input);
    wanted.ttlMs = step.holdingOf(number)?.ttlMs ?? wanted.ttlMs;
  });
  const receipt = receiptOf(step, step.get(number));
  return input.next ? { ...receipt, claimed: lease(call, project, wanted, 1)[0] ?? null } : receipt;
}

function doneMany(input: InputOf<"task.done-many">, call: BoardCall): view.DoneMany {
  const { tasks, next } = input;
  if (!next && (input.labels || input.ttl)) {
    throw new BusError("invalid", "--label and --ttl go with --next");
  }
  const wanted = requestOf(call, input);
  const { project } = onProject(call, input.project, (step) => work.submitMany(step, tasks));
  return { done: tasks.length, claimed: next ? lease(call, project, wanted, tasks.length) : [] };
}

function declare(input: InputOf<"task.capabilities">, call: BoardCall): string[] {
  const { board } = call.services;
  const thread = call.thread();
  if (input.capabilities && input.none) {
    throw new BusError("invalid", "give capabilities or --none, not both");
  }
  if (!input.capabilities && !input.none) return board.capabilities.get(thread)?.capabilities ?? [];
  const capabilities = parseTags("the capability", input.capabilities ?? []);
  board.capabilities.set({ thread, capabilities });
  board.inEveryProject((step) => waitList.redeclare(step, thread, capabilities));
  board.announce("capabilities", thread, { capabilities });
  return capabilities;
}

export const workHandlers: HandlersFor<typeof workOperations, BoardNeeds> = {
  "task.next": next,
  "task.take": takeOne,
  "task.done": done,
  "task.done-many": doneMany,
  "task.review": ending((step, task, input) => work.submit(step, task, "in_review", input)),
  "task.release": ending((step, { number }, { reason }) =>
    work.giveBack(step, number, parseOptionalReason(reason)),
  ),
  "task.block": ending((step, { number }, { reason }) =>
    enter(step, number, "blocked", { reason: parseReason(reason) }),
  ),
  "task.fail": ending((step, task, { reason, final = false }) =>
    work.failAttempt(step, task, parseReason(reason), final),
  ),
  "task.unwait": ({ project }: InputOf<"task.unwait">, call: BoardCall): { left: boolean } => ({
    left: onProject(call, project, (step) => waitList.leave(step, call.thread())).result,
  }),
  "task.capabilities": declare,
};
