import { parseSibling } from "../../../packages/base/core/board/actor.ts";
import { parseOptionalReason, parseTags } from "../../../packages/base/core/board/fields.ts";
import { enter } from "../../../packages/base/core/board/moves.ts";
import type { BoardStep } from "../../../packages/base/core/board/step.ts";
import {
  DEFAULT_LEASE_MS,
  LONGEST_LEASE_MS,
  type Task,
} from "../../../packages/base/core/board/task.ts";
import { failAttempt, held, submit } from "../../../packages/base/core/board/work.ts";
import { parseReason, parseWait } from "../../../packages/base/core/claims/terms.ts";
import { parseDuration, SECOND } from "../../../packages/base/core/duration.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import type {
  DoneResult,
  NextResult,
  TaskReceipt,
} from "../../../packages/base/protocol/board-views.ts";
import type { InputOf, ResultOf } from "../../../packages/base/protocol/catalogue.ts";
import type { workOperations } from "../../../packages/base/protocol/operations/task-work.ts";
import type { Call, HandlersFor } from "../../base/call.ts";
import { actorOf, atProject, atTask, Visit } from "../calls.ts";
import type { Bid, Lease } from "../leases.ts";
import { leasedOf, receiptOf, type Viewpoint } from "../views.ts";

/** Short enough for a forwarded call to be answered in time. */
const POLL_MS = 3 * SECOND;

function bidOf(call: Call, ttlMs: number, labels: string[] | undefined): Bid {
  const address = call.thread();
  const visit = call instanceof Visit ? call : undefined;
  return {
    address,
    capabilities: visit?.capabilities ?? call.services.work.capabilities.get(address) ?? [],
    labels: labels ? parseTags("--label", labels) : [],
    ttlMs,
    request: visit?.request,
  };
}

function parseTtl(ttl: string | undefined): number {
  return ttl === undefined ? DEFAULT_LEASE_MS : parseDuration("--ttl", ttl, LONGEST_LEASE_MS);
}

function leaseNext(call: Call, { project, actor }: Viewpoint, bid: Bid, count?: number): Lease[] {
  const { leases, waitList } = call.services.work;
  waitList.serve();
  const taken = leases.next(project, actor, bid, count);
  if (taken.length > 0) waitList.leave(project, bid.address);
  return taken;
}

/** A new lease that never reaches its caller is given back. A visitor's own server sees to that. */
function handOver(call: Call, at: Viewpoint, lease: Lease): NextResult {
  const { store } = call.services;
  const { board, project, actor } = at;
  const { number } = lease.task;
  const giveBack = (step: BoardStep): void => {
    if (board.leaseOf(project, number)?.token === lease.holding.token) {
      enter(step, number, "ready", { reason: "its lease never reached the worker" }, "released");
    }
  };
  call.handover = {
    written: (): Promise<void> => Promise.resolve(),
    abandoned: (): void => store.afterCommit(() => board.decide(project, actor, giveBack)),
  };
  return { claimed: leasedOf(at, lease) };
}

async function next(input: InputOf<"task.next">, call: Call): Promise<NextResult> {
  const { work, clock, store } = call.services;
  const maxWaitMs = parseWait(input, LONGEST_LEASE_MS);
  for (const until = clock.steady() + (input.poll ? POLL_MS : 0); ; ) {
    const at = atProject(call, input.project);
    const bid = bidOf(call, parseTtl(input.ttl), input.labels);
    const [lease] = leaseNext(call, at, bid);
    if (lease) return handOver(call, at, lease);
    const leftMs = until - clock.steady();
    if (leftMs <= 0) {
      const restraint = work.leases.restraintOn(at.project, {});
      if (restraint) call.notes.push(restraint);
      if (maxWaitMs === null) return { claimed: null };
      call.notes.push("a message will bring you a task, so there is no need to poll");
      return { claimed: null, waiting: work.waitList.join(at.project, at.actor, bid, maxWaitMs) };
    }
    await work.pollers.sleep(at.project.key, leftMs, call.signal());
    // Rejects if the server has dropped this board meanwhile.
    await store.durable();
    if (call.signal().aborted) return { claimed: null };
  }
}

function take(input: InputOf<"task.take">, call: Call): NextResult {
  const { leases, waitList } = call.services.work;
  const at = atTask(call, input.key);
  const bid = bidOf(call, parseTtl(input.ttl), undefined);
  waitList.serve();
  const earlier = at.board.leaseOf(at.project, at.number);
  const lease = leases.take(at.project, at.actor, at.number, bid);
  const renewed = lease.holding.token === earlier?.token;
  return renewed ? { claimed: leasedOf(at, lease) } : handOver(call, at, lease);
}

interface Finished {
  at: Viewpoint;
  receipt: TaskReceipt;
  ttlMs: number;
}

function heldWith(
  { board, project }: Viewpoint,
  step: BoardStep,
  number: number,
  token?: number,
): Task {
  const isCurrent = token === undefined || token === board.leaseOf(project, number)?.token;
  return held(step, number, isCurrent ? "current" : "stale");
}

/** Runs a rule that ends the caller's lease. */
function finish(
  { key, token }: { key: string; token?: number },
  call: Call,
  rule: (step: BoardStep, task: Task) => Task,
): Finished {
  call.thread();
  const at = atTask(call, key);
  const { board, project, actor, number } = at;
  return board.decide(project, actor, (step) => {
    const receipt = receiptOf(at, rule(step, heldWith(at, step, number, token)));
    return { at, receipt, ttlMs: board.leaseOf(project, number)?.ttlMs ?? DEFAULT_LEASE_MS };
  });
}

function done(input: InputOf<"task.done">, call: Call): DoneResult {
  if (input.labels && !input.next) throw new BusError("invalid", "--label goes with --next");
  const bid = input.next ? bidOf(call, DEFAULT_LEASE_MS, input.labels) : undefined;
  const { at, receipt, ttlMs } = finish(input, call, (step, task) =>
    submit(step, task, "done", input),
  );
  if (!bid) return receipt;
  bid.ttlMs = ttlMs;
  const [lease] = leaseNext(call, at, bid);
  const { key, state, revision } = receipt;
  return { key, state, revision, claimed: lease ? leasedOf(at, lease) : null };
}

function doneMany(input: InputOf<"task.done-many">, call: Call): ResultOf<"task.done-many"> {
  const { tasks, next } = input;
  if (!next && (input.labels || input.ttl)) {
    throw new BusError("invalid", "--label and --ttl go with --next");
  }
  const at = atProject(call, input.project);
  const bid = bidOf(call, parseTtl(input.ttl), input.labels);
  at.board.decide(at.project, at.actor, (step) => {
    for (const one of tasks) {
      const number = parseSibling(at.actor, at.project.key, one.key);
      const { before, after } = step.changes.get(number) ?? {};
      if (before?.holder !== after?.holder) {
        throw new BusError("invalid", `${step.key(number)} is listed twice. Nothing was changed`);
      }
      submit(step, heldWith(at, step, number, one.token), "done", one);
    }
  });
  const leases = next ? leaseNext(call, at, bid, tasks.length) : [];
  return { done: tasks.length, claimed: leases.map((lease) => leasedOf(at, lease)) };
}

function declare(input: InputOf<"task.capabilities">, call: Call): string[] {
  const { capabilities, waitList, board } = call.services.work;
  const thread = call.thread();
  if (input.capabilities && input.none) {
    throw new BusError("invalid", "give capabilities or --none, not both");
  }
  if (!input.capabilities && !input.none) return capabilities.get(thread) ?? [];
  const declared = parseTags("the capability", input.capabilities ?? []);
  capabilities.set(thread, declared);
  waitList.redeclare(thread, declared);
  board.announce("capabilities", actorOf(call), { capabilities: declared });
  return declared;
}

export const workHandlers: HandlersFor<typeof workOperations> = {
  "task.next": next,
  "task.take": take,
  "task.done": done,
  "task.done-many": doneMany,
  "task.review": (input: InputOf<"task.review">, call: Call): ResultOf<"task.review"> =>
    finish(input, call, (step, task) => submit(step, task, "in_review", input)).receipt,
  "task.release": (input: InputOf<"task.release">, call: Call): ResultOf<"task.release"> =>
    finish(input, call, (step, { number }) =>
      enter(step, number, "ready", { reason: parseOptionalReason(input.reason) }, "released"),
    ).receipt,
  "task.block": (input: InputOf<"task.block">, call: Call): ResultOf<"task.block"> =>
    finish(input, call, (step, { number }) =>
      enter(step, number, "blocked", { reason: parseReason(input.reason) }),
    ).receipt,
  "task.fail": (input: InputOf<"task.fail">, call: Call): ResultOf<"task.fail"> =>
    finish(input, call, (step, task) =>
      failAttempt(step, task, parseReason(input.reason), !!input.final),
    ).receipt,
  "task.unwait": (input: InputOf<"task.unwait">, call: Call): ResultOf<"task.unwait"> => ({
    left: call.services.work.waitList.leave(atProject(call, input.project).project, call.thread()),
  }),
  "task.capabilities": declare,
};
