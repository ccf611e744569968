import { GIVEN } from "../claims/index.ts";
import { assert, BusError, HOUR } from "../index.ts";
import { boundedJson, parseProse } from "./fields.ts";
import { claimOn } from "./leasing.ts";
import { enter, requireClosable } from "./moves.ts";
import type { BoardStep } from "./step.ts";
import {
  BOARD_LIMITS,
  DEFAULT_ATTEMPTS,
  DEFAULT_BACKOFF_MS,
  spellState,
  type Task,
} from "./task.ts";

// The ways in which a lease ends.

/** Doubling stops here, unless the task's own backoff is longer. */
const LONGEST_BACKOFF_MS = HOUR;

/** The task, if the actor holds its lease. `token` tells two leases of one thread apart. */
export function held(step: BoardStep, number: number, token?: number): Task {
  const task = step.get(number);
  const { state, holder, worker } = task;
  const yours = holder === step.actor.address;
  if (yours && (token === undefined || token === step.holdingOf(number)?.token)) return task;
  const why = yours
    ? "that token is not of its present lease"
    : holder !== undefined
      ? `${step.address(holder)} does`
      : `it is ${spellState(state)}${worker ? `, from ${step.address(worker)}` : ""}`;
  const next = step.command(state === "ready" ? "take" : "show", number);
  throw new BusError(
    "not_held",
    `you do not hold the lease on ${step.key(number)}: ${why}. Nothing was changed. Try: ${next}`,
  );
}

interface Submission {
  key: string;
  token?: number;
  result?: unknown;
  evidence?: string;
}

export function submit(
  step: BoardStep,
  task: Task,
  state: "done" | "in_review",
  { result, evidence }: Submission,
): Task {
  requireClosable(step, task, state);
  return enter(step, task.number, state, {
    worker: task.holder,
    result: boundedJson("--result", result),
    evidence: evidence === undefined ? undefined : parseProse("--evidence", evidence),
  });
}

export function submitMany(step: BoardStep, submissions: Submission[]): void {
  for (const one of submissions) {
    const number = step.numberOf(one.key);
    const change = step.tasks.get(number);
    if (change?.before?.holder !== change?.after.holder) {
      throw new BusError("invalid", `${step.key(number)} is listed twice. Nothing was changed`);
    }
    submit(step, held(step, number, one.token), "done", one);
  }
}

/** Makes a leased task ready again, at no cost of an attempt. */
export function giveBack(step: BoardStep, number: number, reason: string | undefined): Task {
  return enter(step, number, "ready", { reason }, "released");
}

/** Its holder will not do it, so it is free for all. */
export function release(step: BoardStep, number: number, reason: string | undefined): Task {
  return enter(step, number, "ready", { reason, assignee: undefined }, "released");
}

/** Counts a failed attempt. The task is ready again after a backoff, unless that was its last. */
export function failAttempt(step: BoardStep, task: Task, reason: string, final: boolean): Task {
  const { number, attempts = DEFAULT_ATTEMPTS, backoffMs = DEFAULT_BACKOFF_MS } = task;
  const failures = (task.failures ?? 0) + 1;
  const latest = { worker: task.holder ?? "", at: step.now, reason };
  const pastFailures = [...(task.pastFailures ?? []), latest].slice(-BOARD_LIMITS.pastFailures);
  const failed = { failures, pastFailures, reason };
  if (final || failures >= attempts) return enter(step, number, "failed", failed);
  const pauseMs = Math.min(
    backoffMs * 2 ** (failures - 1),
    Math.max(backoffMs, LONGEST_BACKOFF_MS),
  );
  const startAt = step.now + pauseMs;
  return enter(step, number, "ready", { ...failed, startAt, pauseMs }, "attempt_failed");
}

/** Gives the actor's lease to another thread, which has to confirm it. If it does not, anyone may take it. */
export function pass(step: BoardStep, { number }: Task, to: string): void {
  const [{ claims }, holding] = [step, step.holdingOf(number)];
  assert(holding, "a task in progress has a lease");
  if (to === holding.owner)
    throw new BusError("invalid", "--to names you, and you hold it already");
  const passed = step.change(number, { holder: to, assignee: undefined }, "passed", { to });
  claims.end(holding, "released");
  claims.acquire(claimOn(step, passed, to, holding.ttlMs), GIVEN);
}
