import { BusError, pastLimit } from "../index.ts";
import { parseCondition } from "./conditions.ts";
import {
  boundedJson,
  parseChoice,
  parsePlan,
  parseProse,
  parseTag,
  parseUniqueKey,
  type TypedPlan,
} from "./fields.ts";
import { blockersFor, requireNoCycle, requireRoom } from "./links.ts";
import { changeable, enter, refuse } from "./moves.ts";
import type { BoardStep } from "./step.ts";
import { BOARD_LIMITS, isClosed, type Task, type TaskKind } from "./task.ts";

export interface TypedTask extends TypedPlan {
  title: string;
  assignee?: string;
  backlog?: boolean;
  unique_key?: string;
  parent?: string;
  blocked_by?: string[];
  when?: string;
  signal?: string;
}

export interface Added {
  task: Task;
  /** A task had this unique key already, and this is that task. */
  duplicate: boolean;
}

const LEVELS: Record<TaskKind, number> = {
  epic: 0,
  story: 1,
  task: 1,
  bug: 1,
  spike: 1,
  subtask: 2,
};

/** `resolve` gives the number of the task that a text names. */
export function add(
  step: BoardStep,
  typed: TypedTask,
  resolve: (reference: string) => number = (key) => step.numberOf(key),
): Added {
  const { now, actor } = step;
  const task: Task = {
    number: step.lastNumber + 1,
    revision: 1,
    state: typed.backlog ? "backlog" : "ready",
    kind: "task",
    priority: "medium",
    title: "",
    createdAt: now,
    updatedAt: now,
    creator: actor.address ?? undefined,
  };
  if (typed.unique_key !== undefined) {
    task.uniqueKey = parseUniqueKey(typed.unique_key);
    const first = step.withUniqueKey(task.uniqueKey);
    // The other fields of a duplicate are not checked: its --delay may be a date that has passed.
    if (first) return { task: first, duplicate: true };
  }
  Object.assign(task, parsePlan(typed, now));
  if (typed.assignee !== undefined) task.assignee = step.worker(typed.assignee);
  if (typed.signal !== undefined) {
    task.signal = { name: parseTag("--signal", typed.signal), received: false };
  }

  const blockers = typed.blocked_by?.map(resolve) ?? [];
  if (typed.when !== undefined) {
    const { reference, path, equals } = parseCondition(typed.when);
    task.condition = { blocker: resolve(reference), path, equals };
    blockers.push(task.condition.blocker);
  }
  if (typed.parent !== undefined) {
    task.parent = resolve(typed.parent);
    if (typed.kind === undefined && step.get(task.parent).kind !== "epic") task.kind = "subtask";
  }
  requirePlace(step, task, undefined);
  if (blockers.length > BOARD_LIMITS.links) {
    throw pastLimit("--blocked-by", BOARD_LIMITS.links, "links");
  }
  for (const blocker of blockers) {
    requireRoom(step, step.get(blocker), "blocks");
    if (task.parent !== undefined) requireNoCycle(step, task.parent, blocker);
  }
  if (blockers.length > 0) Object.assign(task, blockersFor(step, task.number, blockers));
  return { task: step.add(task), duplicate: false };
}

const CLEARABLE = {
  description: "description",
  acceptance: "acceptance",
  labels: "labels",
  estimate: "estimate",
  payload: "payload",
  requires: "requires",
  group: "group",
  delay: "startAt",
  parent: "parent",
} as const satisfies Record<string, keyof Task>;

interface TypedEdit extends TypedPlan {
  parent?: string;
  clear?: string[];
}

export function edit(step: BoardStep, number: number, typed: TypedEdit): Task {
  const before = changeable(step, number);
  const patch: Partial<Task> = parsePlan(typed, step.now);
  if (typed.parent !== undefined) patch.parent = step.numberOf(typed.parent);
  const cleared = typed.clear?.map((name) => parseChoice("--clear", name, Object.keys(CLEARABLE)));
  for (const [name, field] of Object.entries(CLEARABLE)) {
    if (!cleared?.includes(name)) continue;
    if (field in patch) throw new BusError("invalid", `${name} is both given and cleared`);
    patch[field] = undefined;
  }
  const fields = Object.keys(patch).filter((field) => field !== "pauseMs");
  if (fields.length === 0) {
    throw new BusError("invalid", "there is nothing to change: give a field, such as --title");
  }

  const after = { ...before, ...patch };
  if (before.progress && LEVELS[after.kind] !== LEVELS[before.kind]) {
    refuse(step, before, `has children, so it cannot become of kind ${after.kind}`);
  }
  if (after.kind === "epic" && before.holder !== undefined) {
    refuse(step, before, "is leased, which an epic never is");
  }
  requirePlace(step, after, before.parent);
  if (after.parent !== undefined && after.parent !== before.parent) {
    requireNoCycle(step, after.parent, number);
  }
  return step.change(number, patch, "edited", { fields });
}

/** Anyone may give a task to someone else, and that revokes its lease. */
export function assign(
  step: BoardStep,
  number: number,
  typed: { to?: string; nobody?: boolean },
): Task {
  if ((typed.to === undefined) !== !!typed.nobody) {
    throw new BusError("invalid", "give either --to THREAD or --nobody");
  }
  const assignee = typed.to === undefined ? undefined : step.worker(typed.to);
  const { holder } = step.get(number);
  if (holder !== undefined && assignee !== undefined && assignee !== holder) {
    enter(step, number, "ready", { reason: `assigned to ${assignee}` }, "revoked");
  } else changeable(step, number);
  return step.change(number, { assignee }, "assigned", { assignee: assignee ?? null });
}

export function comment(step: BoardStep, number: number, typed: { text: string }): void {
  const text = parseProse("--text", typed.text);
  const comments = (step.get(number).comments ?? 0) + 1;
  if (comments > BOARD_LIMITS.comments) {
    throw pastLimit(step.key(number), BOARD_LIMITS.comments, "comments");
  }
  step.note(number, { comments }, "commented");
  const value = { author: step.actor.address, createdAt: step.now, text };
  step.records.push({ table: "comment", task: number, number: comments, value });
}

export function signal(
  step: BoardStep,
  number: number,
  typed: { name: string; payload?: unknown },
): void {
  const task = step.get(number);
  const name = parseTag("the signal", typed.name);
  if (task.signal?.name !== name) {
    refuse(step, task, `waits for ${task.signal ? `the signal ${task.signal.name}` : "no signal"}`);
  }
  if (task.signal.received) refuse(step, task, `has had the signal ${name} already`);
  const received = { name, received: true, payload: boundedJson("--payload", typed.payload) };
  step.change(number, { signal: received }, "signalled", { signal: name });
}

/** Refuses a task whose kind does not go under its parent, or whose parent can take no child. */
function requirePlace(step: BoardStep, task: Task, formerParent: number | undefined): void {
  const parent = task.parent === undefined ? undefined : step.get(task.parent);
  if (parent ? LEVELS[task.kind] !== LEVELS[parent.kind] + 1 : task.kind === "subtask") {
    const place = parent ? `under ${step.key(parent.number)} (${parent.kind})` : "without --parent";
    throw new BusError(
      "invalid",
      `a task of kind ${task.kind} cannot be ${place}. An epic holds stories, tasks, bugs and spikes, and those hold subtasks`,
    );
  }
  if (!parent || parent.number === formerParent) return;
  changeable(step, parent.number);
  if (isClosed(parent) && !isClosed(task)) {
    const next = `Try: ${step.command("move", parent.number)} ready`;
    refuse(step, parent, "is closed, and reopens before it takes a child", next);
  }
  if (parent.condition || parent.compensates !== undefined) {
    refuse(step, parent, "may never run, so it cannot have children");
  }
}
