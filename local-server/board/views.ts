import {
  type Added,
  BOARD_LIMITS,
  type BoardStep,
  DEFAULT_ATTEMPTS,
  hindranceOf,
  isActionable,
  type Lease,
  type Progress,
  type Schedule,
  type Sprint,
  spellCondition,
  type Task,
  type TaskComment,
} from "../../packages/base/core/board/index.ts";
import type { Holding } from "../../packages/base/core/claims/index.ts";
import { timestamp } from "../../packages/base/core/index.ts";
import type { view } from "../../packages/base/protocol/index.ts";
import type { StoredProject } from "./projects.ts";

// Answers to callers. A task is shown through a step, which writes names as its actor does.

function addressOf(step: BoardStep, address: string | null | undefined): string | null {
  return address ? step.address(address) : null;
}

function timeOf(moment: number | null | undefined): string | null {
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
    comments: comments.map(({ author, createdAt, text }) => ({
      author: addressOf(step, author),
      created: timestamp(createdAt),
      text,
    })),
  };
}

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

export function projectView({ record, source, waits }: StoredProject): view.ProjectView {
  const { key, name, paused, shared, cap, groupCaps } = record;
  const group_caps = Object.fromEntries(groupCaps.map(({ group, most }) => [group, most]));
  const [counts, waiting] = [{ ...source.counts }, [...waits.keys()]];
  return { key, name, paused, shared, cap, group_caps, counts, waiting };
}

export function sprintView({ source }: StoredProject, sprint: Sprint): view.SprintView {
  const { name, goal } = sprint;
  return {
    name,
    goal,
    created: timestamp(sprint.createdAt),
    completed: timeOf(sprint.completedAt),
    tasks: source.inSprint(name).length + sprint.prunedTasks,
    done: source.doneInSprint(name) + sprint.prunedDone,
    carried_over: sprint.carriedOver,
  };
}

export function scheduleView(schedule: Schedule): view.ScheduleView {
  const { project, name, cron, timezone, task, nextAt } = schedule;
  return { project, name, cron, timezone, title: task.title, next: timeOf(nextAt) };
}
