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
} from "../core/board/index.ts";
import { BusError, parseDuration, parseReason, parseWait } from "../core/index.ts";
import type { InputOf, view } from "../protocol/index.ts";
import type { RunningVerb } from "./call.ts";
import { type BoardVerb, changing } from "./changing.ts";
import { leasedOf, receiptOf } from "./views.ts";

function requestOf(call: RunningVerb, typed: { ttl?: string; labels?: string[] }): LeaseRequest {
  const { ttl, labels = [] } = typed;
  const ttlMs =
    ttl === undefined ? DEFAULT_LEASE_MS : parseDuration("--ttl", ttl, LONGEST_LEASE_MS);
  const { capabilities } = call.caller;
  return { address: call.address(), capabilities, labels: parseTags("--label", labels), ttlMs };
}

function leaseIn(step: BoardStep, wanted: LeaseRequest, count: number): view.LeasedTask[] {
  return waitList.leaseNext(step, wanted, count).map((granted) => leasedOf(step, granted));
}

/** Nobody passes a thread that waits. */
function leaseAfterWaiters(
  call: RunningVerb,
  wanted: LeaseRequest,
  count: number,
): view.LeasedTask[] {
  call.host.serveWaits();
  return call.decide((step) => leaseIn(step, wanted, count)).result;
}

function next(input: InputOf<"task.next">, call: RunningVerb): view.NextResult {
  const [maxWaitMs, wanted] = [parseWait(input, LONGEST_LEASE_MS), requestOf(call, input)];
  call.host.serveWaits();
  return call.decide((step): view.NextResult => {
    const [claimed] = leaseIn(step, wanted, 1);
    if (claimed) return { claimed };
    const limit = limitOn(step.project);
    if (limit) call.notes.push(limit);
    if (maxWaitMs === null) return { claimed: null };
    call.notes.push("a message will bring you a task, so there is no need to poll");
    return { claimed: null, waiting: waitList.join(step, wanted, maxWaitMs) };
  }).result;
}

function takeOne(input: InputOf<"task.take">, call: RunningVerb): view.NextResult {
  const wanted = requestOf(call, input);
  call.host.serveWaits();
  const { step, result } = call.decide((step) => take(step, step.numberOf(input.key), wanted));
  return { claimed: leasedOf(step, result) };
}

/** The verb that ends the caller's lease by `rule`. */
function ending<Input extends { key: string; token?: number }>(
  rule: (step: BoardStep, task: Task, input: Input, call: RunningVerb) => unknown,
): BoardVerb<Input, view.TaskReceipt> {
  return changing<Input>((step, number, input, call) => {
    call.address();
    rule(step, work.held(step, number, input.token), input, call);
  });
}

function done(input: InputOf<"task.done">, call: RunningVerb): view.DoneResult {
  if (input.labels && !input.next) throw new BusError("invalid", "--label goes with --next");
  const wanted = requestOf(call, input);
  const { step, result: number } = call.decide((step) => {
    const number = step.numberOf(input.key);
    work.submit(step, work.held(step, number, input.token), "done", input);
    wanted.ttlMs = step.holdingOf(number)?.ttlMs ?? wanted.ttlMs;
    return number;
  });
  const receipt = receiptOf(step, step.get(number));
  if (!input.next) return receipt;
  return { ...receipt, claimed: leaseAfterWaiters(call, wanted, 1)[0] ?? null };
}

function doneMany(input: InputOf<"task.done-many">, call: RunningVerb): view.DoneMany {
  const { tasks, next } = input;
  if (!next && (input.labels || input.ttl)) {
    throw new BusError("invalid", "--label and --ttl go with --next");
  }
  const wanted = requestOf(call, input);
  call.decide((step) => work.submitMany(step, tasks));
  return { done: tasks.length, claimed: next ? leaseAfterWaiters(call, wanted, tasks.length) : [] };
}

function unwait(_input: InputOf<"task.unwait">, call: RunningVerb): { left: boolean } {
  return { left: call.decide((step) => waitList.leave(step, call.address())).result };
}

export const workVerbs = {
  "task.next": next,
  "task.take": takeOne,
  "task.done": done,
  "task.done-many": doneMany,
  "task.review": ending<InputOf<"task.review">>((step, task, input) =>
    work.submit(step, task, "in_review", input),
  ),
  "task.release": ending<InputOf<"task.release">>((step, { number }, { reason, keep_assignee }) =>
    (keep_assignee ? work.giveBack : work.release)(step, number, parseOptionalReason(reason)),
  ),
  // The handoff is a message, which the caller's server writes. The board never reads it.
  "task.pass": ending<InputOf<"task.pass">>((step, task, { to }, call) => {
    call.requireWorker(step, step.worker(to));
    work.pass(step, task, step.worker(to));
  }),
  "task.block": ending<InputOf<"task.block">>((step, { number }, { reason }) =>
    enter(step, number, "blocked", { reason: parseReason(reason) }),
  ),
  "task.fail": ending<InputOf<"task.fail">>((step, task, { reason, final = false }) =>
    work.failAttempt(step, task, parseReason(reason), final),
  ),
  "task.unwait": unwait,
};
