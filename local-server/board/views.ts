import { type Actor, addressAs, keyAs } from "../../packages/base/core/board/actor.ts";
import { spellCondition } from "../../packages/base/core/board/conditions.ts";
import {
  BOARD_LIMITS,
  DEFAULT_ATTEMPTS,
  hindranceOf,
  isActionable,
  type Task,
} from "../../packages/base/core/board/task.ts";
import { timestamp } from "../../packages/base/core/text.ts";
import type {
  LeasedTask,
  TaskDetail,
  TaskInput,
  TaskReceipt,
  TaskRow,
} from "../../packages/base/protocol/board-views.ts";
import type { Board } from "./board.ts";
import type { Comment } from "./comments.ts";
import { idOf } from "./ids.ts";
import type { Lease } from "./leases.ts";
import type { Project } from "./projects.ts";

/** A project, as one actor sees it. */
export interface Viewpoint {
  board: Board;
  project: Project;
  actor: Actor;
}

function keyOf({ project, actor }: Viewpoint, number: number): string {
  return keyAs(actor, project.key, number);
}

function addressOf({ actor }: Viewpoint, address: string | null | undefined): string | null {
  return address ? addressAs(actor, address) : null;
}

function signalOf({ signal }: Task): TaskDetail["signal"] {
  return signal ? { ...signal, payload: signal.payload ?? null } : null;
}

export function receiptOf(at: Viewpoint, { number, state, revision }: Task): TaskReceipt {
  return { key: keyOf(at, number), state, revision };
}

export function rowOf(at: Viewpoint, task: Task): TaskRow {
  const { number, title, kind, priority, labels = [], parent, progress } = task;
  const lease = task.holder === undefined ? undefined : at.board.leaseOf(at.project, number);
  return {
    ...receiptOf(at, task),
    title,
    kind,
    priority,
    labels,
    assignee: addressOf(at, task.assignee),
    parent: parent === undefined ? null : keyOf(at, parent),
    sprint: task.sprint ?? null,
    estimate: task.estimate ?? null,
    actionable: isActionable(task),
    hindrance: (task.state === "ready" && hindranceOf(task)) || null,
    reason: task.reason ?? null,
    lease: lease
      ? {
          holder: addressAs(at.actor, lease.owner),
          token: lease.token,
          expires: timestamp(lease.expiresAt),
        }
      : null,
    progress: progress
      ? {
          total: progress.total,
          done: progress.done,
          cancelled: progress.cancelled,
          estimate: progress.estimate,
          estimate_done: progress.estimateDone,
        }
      : null,
    updated: timestamp(task.updatedAt),
  };
}

export function detailOf(at: Viewpoint, task: Task, comments: Comment[]): TaskDetail {
  const { condition, compensates, startAt } = task;
  const keys = (numbers: number[] = []): string[] => numbers.map((number) => keyOf(at, number));
  return {
    ...rowOf(at, task),
    description: task.description ?? null,
    acceptance: task.acceptance ?? [],
    payload: task.payload ?? null,
    created: timestamp(task.createdAt),
    creator: addressOf(at, task.creator),
    requires: task.requires ?? [],
    group: task.group ?? null,
    unique_key: task.uniqueKey ?? null,
    attempts: task.attempts ?? DEFAULT_ATTEMPTS,
    failures: task.failures ?? 0,
    starts: startAt === undefined ? null : timestamp(startAt),
    blocked_by: keys(task.blockedBy),
    blocks: keys(task.blocks),
    relates_to: keys(task.relatesTo),
    duplicates: keys(task.duplicates),
    duplicated_by: keys(task.duplicatedBy),
    when: condition ? spellCondition(keyOf(at, condition.blocker), condition) : null,
    signal: signalOf(task),
    compensates: compensates === undefined ? null : keyOf(at, compensates),
    worker: addressOf(at, task.worker),
    result: task.result ?? null,
    evidence: task.evidence ?? null,
    comment_count: task.comments ?? 0,
    comments: comments.map(({ author, created_at, text }) => ({
      author: addressOf(at, author),
      created: timestamp(created_at),
      text,
    })),
  };
}

export function leasedOf(at: Viewpoint, { task, holding }: Lease): LeasedTask {
  return {
    key: keyOf(at, task.number),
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
    inputs: inputsOf(at, task),
  };
}

function inputsOf(at: Viewpoint, { blockedBy = [] }: Task): TaskInput[] {
  let roomChars: number = BOARD_LIMITS.inputChars;
  return blockedBy.flatMap((number) => {
    const blocker = at.board.rows.get(idOf(at.project, number));
    if (!blocker) return [];
    const { title, state, result = null, evidence = null } = blocker;
    roomChars -= JSON.stringify([title, result, evidence]).length;
    const omitted = roomChars < 0;
    const outcome = omitted
      ? { title: null, result: null, evidence: null }
      : { title, result, evidence };
    return { key: keyOf(at, number), state, ...outcome, omitted };
  });
}
