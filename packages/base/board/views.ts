import {
  type Actor,
  type Added,
  addressAs,
  BOARD_LIMITS,
  type BoardStep,
  DEFAULT_ATTEMPTS,
  hindranceOf,
  isActionable,
  type Lease,
  type Progress,
  projectAs,
  type Schedule,
  spellCondition,
  type Task,
  type TaskComment,
} from "../core/board/index.ts";
import type { Holding } from "../core/claims/index.ts";
import { timestamp } from "../core/index.ts";
import type { view } from "../protocol/index.ts";

// Answers to callers. A task is shown through a step, which writes names as its actor does.

function addressOf(step: BoardStep, address: string | null | undefined): string | null {
  return address ? step.address(address) : null;
}

export function timeOf(moment: number | null | undefined): string | null {
  return typeof moment === "number" ? timestamp(moment) : null;
}

function signalOf({ signal }: Task): view.TaskDetail["signal"] {
  return signal ? { ...signal, payload: signal.payload ?? null } : null;
}

function leaseOf(step: BoardStep, { owner, token, expiresAt }: Holding): view.TaskRow["lease"] {
  return { holder: step.address(owner), token, expires: timestamp(expiresAt) };
}

function progressOf({ estimateDone, ...counts }: Progress): view.TaskRow["progress"] {
  return { ...counts, estimate_done: estimateDone };
}

export function receiptOf(step: BoardStep, { number, state, revision }: Task): view.TaskReceipt {
  return { key: step.key(number), state, revision };
}

export function addedOf(step: BoardStep, { task, duplicate }: Added): view.AddedTask {
  // A task whose condition is false already has been skipped since it was added.
  const { number, state, revision } = step.tasks.get(task.number)?.after ?? task;
  return { key: step.key(number), state, revision, duplicate };
}

export function rowOf(step: BoardStep, task: Task): view.TaskRow {
  const { number, title, kind, priority, labels = [], parent, progress } = task;
  const lease = step.holdingOf(number);
  return {
    ...receiptOf(step, task),
    title,
    kind,
    priority,
    labels,
    assignee: addressOf(step, task.assignee),
    parent: parent === undefined ? null : step.key(parent),
    sprint: task.sprint ?? null,
    estimate: task.estimate ?? null,
    actionable: isActionable(task),
    hindrance: (task.state === "ready" && hindranceOf(task)) || null,
    reason: task.reason ?? null,
    lease: lease ? leaseOf(step, lease) : null,
    progress: progress ? progressOf(progress) : null,
    updated: timestamp(task.updatedAt),
  };
}

export function detailOf(step: BoardStep, task: Task, comments: TaskComment[]): view.TaskDetail {
  const { condition, compensates } = task;
  const keys = (numbers: number[] = []): string[] => numbers.map((number) => step.key(number));
  return {
    ...rowOf(step, task),
    description: task.description ?? null,
    acceptance: task.acceptance ?? [],
    payload: task.payload ?? null,
    created: timestamp(task.createdAt),
    creator: addressOf(step, task.creator),
    requires: task.requires ?? [],
    group: task.group ?? null,
    unique_key: task.uniqueKey ?? null,
    attempts: task.attempts ?? DEFAULT_ATTEMPTS,
    failures: task.failures ?? 0,
    past_failures: pastFailuresOf(step, task),
    starts: timeOf(task.startAt),
    blocked_by: keys(task.blockedBy),
    blocks: keys(task.blocks),
    relates_to: keys(task.relatesTo),
    duplicates: keys(task.duplicates),
    duplicated_by: keys(task.duplicatedBy),
    when: condition ? spellCondition(step.key(condition.blocker), condition) : null,
    signal: signalOf(task),
    compensates: compensates === undefined ? null : step.key(compensates),
    worker: addressOf(step, task.worker),
    result: task.result ?? null,
    evidence: task.evidence ?? null,
    comment_count: task.comments ?? 0,
    comments: commentsOf(step.actor, comments),
  };
}

export function commentsOf(actor: Actor, comments: TaskComment[]): view.TaskDetail["comments"] {
  return comments.map(({ author, createdAt, text }) => ({
    author: author && addressAs(actor, author),
    created: timestamp(createdAt),
    text,
  }));
}

function pastFailuresOf(
  step: BoardStep,
  { pastFailures = [] }: Task,
): view.TaskDetail["past_failures"] {
  return pastFailures.map(({ worker, at, reason }) => ({
    worker: step.address(worker),
    ended: timestamp(at),
    reason,
  }));
}

/** Its comments are left for the worker's own server to add, since the relay does not keep them. */
export function leasedOf(step: BoardStep, { task, holding }: Lease): view.LeasedTask {
  return {
    key: step.key(task.number),
    token: holding.token,
    expires: timestamp(holding.expiresAt),
    ttl_ms: holding.ttlMs,
    revision: task.revision,
    attempt: (task.failures ?? 0) + 1,
    title: task.title,
    kind: task.kind,
    priority: task.priority,
    labels: task.labels ?? [],
    description: task.description ?? null,
    acceptance: task.acceptance ?? [],
    payload: task.payload ?? null,
    signal: signalOf(task),
    inputs: inputsOf(step, task),
    past_failures: pastFailuresOf(step, task),
    comment_count: task.comments ?? 0,
    comments: [],
  };
}

function inputsOf(step: BoardStep, { blockedBy = [] }: Task): view.TaskInput[] {
  let roomChars: number = BOARD_LIMITS.inputChars;
  return blockedBy.flatMap((number) => {
    const blocker = step.project.task(number);
    if (!blocker) return [];
    const { title, state, result = null, evidence = null } = blocker;
    roomChars -= JSON.stringify([title, result, evidence]).length;
    const omitted = roomChars < 0;
    const outcome = omitted
      ? { title: null, result: null, evidence: null }
      : { title, result, evidence };
    return { key: step.key(number), state, ...outcome, omitted };
  });
}

export function scheduleOf(actor: Actor, schedule: Schedule): view.ScheduleView {
  const { name, cron, timezone, task, nextAt, skipIfOpen: skip_if_open } = schedule;
  const project = projectAs(actor, schedule.project);
  return { project, name, cron, timezone, title: task.title, next: timeOf(nextAt), skip_if_open };
}
