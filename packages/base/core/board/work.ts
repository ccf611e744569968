import { HOUR } from "../duration.ts";
import { BusError } from "../errors.ts";
import { boundedJson, parseProse, parseTag } from "./fields.ts";
import { enter, refuse, requireClosable } from "./moves.ts";
import type { BoardStep } from "./step.ts";
import { DEFAULT_ATTEMPTS, DEFAULT_BACKOFF_MS, spellState, type Task } from "./task.ts";

/** Doubling stops here, unless the task's own backoff is longer. */
const LONGEST_BACKOFF_MS = HOUR;

/** Someone who asks for work. */
export interface Seeker {
  address: string;
  capabilities: string[];
  /** It wants only tasks that have all of these. */
  labels: string[];
}

/** All that decides who may have a task. */
export type Terms = Pick<Task, "assignee" | "requires" | "labels" | "group">;

/** Why `seeker` may not have a task on these terms, if anything. */
export function mismatchOf(terms: Terms, seeker: Seeker): string | undefined {
  const { assignee, requires, labels } = terms;
  if (assignee !== undefined && assignee !== seeker.address) return "is assigned to another";
  const lacking = requires?.find((capability) => !seeker.capabilities.includes(capability));
  if (lacking !== undefined) {
    return `requires the capability ${lacking}, which you have not declared`;
  }
  return seeker.labels.every((label) => labels?.includes(label)) ? undefined : "lacks a label";
}

export function start(step: BoardStep, number: number, holder: string, request?: string): Task {
  return step.change(number, { state: "in_progress", holder, request }, "leased");
}

/** The task, if the actor holds its lease. `token` tells two leases of one thread apart. */
export function held(step: BoardStep, number: number, token: "current" | "stale"): Task {
  const task = step.get(number);
  const { state, holder, worker } = task;
  const yours = holder === step.actor.address;
  if (yours && token === "current") return task;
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

export interface Submission {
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

/** Counts a failed attempt. The task is ready again after a backoff, or else a dead letter. */
export function failAttempt(
  step: BoardStep,
  task: Task,
  reason: string | undefined,
  final: boolean,
): Task {
  const { number, attempts = DEFAULT_ATTEMPTS, backoffMs = DEFAULT_BACKOFF_MS } = task;
  const failures = (task.failures ?? 0) + 1;
  if (final || failures >= attempts) return enter(step, number, "failed", { failures, reason });
  const pauseMs = Math.min(
    backoffMs * 2 ** (failures - 1),
    Math.max(backoffMs, LONGEST_BACKOFF_MS),
  );
  const startAt = step.now + pauseMs;
  return enter(step, number, "ready", { failures, reason, startAt, pauseMs }, "attempt_failed");
}

/** The claim on a task ended by itself, or by a verb of claims. Only expiry costs an attempt. */
export function leaseEnded(step: BoardStep, task: Task, cause: string): Task {
  const reason = `the lease of ${task.holder} ended: ${cause}`;
  return cause === "expired"
    ? failAttempt(step, task, reason, false)
    : enter(step, task.number, "ready", { reason }, "released");
}

export function signal(step: BoardStep, number: number, typed: string, payload: unknown): Task {
  const task = step.get(number);
  const name = parseTag("the signal", typed);
  if (task.signal?.name !== name) {
    refuse(step, task, `waits for ${task.signal ? `the signal ${task.signal.name}` : "no signal"}`);
  }
  if (task.signal.received) refuse(step, task, `has had the signal ${name} already`);
  const received = { name, received: true, payload: boundedJson("--payload", payload) };
  return step.change(number, { signal: received }, "signalled", { signal: name });
}
