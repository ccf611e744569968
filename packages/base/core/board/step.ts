import { BusError } from "../errors.ts";
import { type Actor, addressAs, keyAs, projectAs } from "./actor.ts";
import { leaseKey } from "./keys.ts";
import { isClosed, type Progress, type Task } from "./task.ts";

/** One project's stored tasks. */
export interface Tasks {
  readonly key: string;
  readonly lastNumber: number;
  get(number: number): Task | undefined;
  /** Of a task that was pruned, only the number, state and revision are left. */
  withUniqueKey(uniqueKey: string): Task | undefined;
}

/** What happened to a task, for its history. It has no payload and no result. */
export interface TaskEvent {
  type: string;
  resource: string;
  task: Task;
  detail: object | undefined;
}

export interface TaskChange {
  /** The key of the claim that is its lease, which its events are also filed under. */
  resource: string;
  before: Task | undefined;
  after: Task;
}

const NO_PROGRESS: Progress = { total: 0, done: 0, cancelled: 0, estimate: 0, estimateDone: 0 };

/**
 * One moment in the life of a project. The rules change tasks only here, in a copy, so a rule may
 * refuse at any point and leave nothing behind. It keeps the counts of blockers and children true.
 */
export class BoardStep {
  readonly changes = new Map<number, TaskChange>();
  readonly events: TaskEvent[] = [];
  /** Steps of workflows whose fate may have been decided. See `settle`. */
  readonly unsettled: number[] = [];
  lastNumber: number;
  private uniqueKeys: Map<string, number> | undefined;

  constructor(
    readonly tasks: Tasks,
    readonly actor: Actor,
    readonly now: number,
  ) {
    this.lastNumber = tasks.lastNumber;
  }

  get(number: number): Task {
    const task = this.changes.get(number)?.after ?? this.tasks.get(number);
    if (task) return task;
    const list = `${this.actor.program} task list ${projectAs(this.actor, this.tasks.key)}`;
    throw new BusError("not_found", `there is no task ${this.key(number)}. See: ${list}`);
  }

  withUniqueKey(uniqueKey: string): Task | undefined {
    const added = this.uniqueKeys?.get(uniqueKey);
    if (added !== undefined) return this.get(added);
    const stored = this.tasks.withUniqueKey(uniqueKey);
    return stored && (this.changes.get(stored.number)?.after ?? stored);
  }

  add(task: Task): Task {
    this.lastNumber = task.number;
    if (task.uniqueKey !== undefined) {
      this.uniqueKeys ??= new Map();
      this.uniqueKeys.set(task.uniqueKey, task.number);
    }
    return this.put(undefined, task, "added");
  }

  /** Makes a new revision of a task, and a line of its history. */
  change(number: number, patch: Partial<Task>, type: string, detail?: object): Task {
    const before = this.get(number);
    // Adding a field to a copy that was made by spreading is four times as slow.
    const task = Object.assign({}, before, patch);
    task.revision++;
    task.updatedAt = this.now;
    return this.put(before, task, type, detail);
  }

  /** Bookkeeping, which makes nobody's edit stale. With a `type`, it is a line of the history. */
  note(number: number, patch: Partial<Task>, type?: string, detail?: object): Task {
    const before = this.get(number);
    return this.put(before, { ...before, ...patch }, type, detail);
  }

  /** A task's key, as the actor writes it. */
  key(number: number): string {
    return keyAs(this.actor, this.tasks.key, number);
  }

  resourceOf(number: number): string {
    return this.changes.get(number)?.resource ?? leaseKey(this.tasks.key, number);
  }

  address(stored: string): string {
    return addressAs(this.actor, stored);
  }

  command(verb: string, number: number): string {
    return `${this.actor.program} task ${verb} ${this.key(number)}`;
  }

  private put(before: Task | undefined, after: Task, type?: string, detail?: object): Task {
    const change = this.changes.get(after.number);
    const resource = change?.resource ?? leaseKey(this.tasks.key, after.number);
    if (change) change.after = after;
    else this.changes.set(after.number, { resource, before, after });
    if (type !== undefined) this.events.push({ type, resource, task: after, detail });
    if (before?.parent !== undefined) this.countUnder(before.parent, before, -1);
    if (after.parent !== undefined) this.countUnder(after.parent, after, 1);
    if (before && isClosed(before) !== isClosed(after)) {
      for (const dependant of after.blocks ?? []) {
        const open = this.get(dependant).openBlockers ?? 0;
        this.note(dependant, { openBlockers: open + (isClosed(after) ? -1 : 1) });
      }
    }
    if (after.condition || (after.workflow && before?.state !== after.state)) {
      this.unsettled.push(after.number);
    }
    return after;
  }

  /** Adds `child` and its descendants to its parent's progress, or takes them out. */
  private countUnder(parent: number, child: Task, sign: 1 | -1): void {
    const sum = this.get(parent).progress ?? NO_PROGRESS;
    const below = child.progress ?? NO_PROGRESS;
    const [done, cancelled] = [Number(child.state === "done"), Number(child.state === "cancelled")];
    const estimate = cancelled ? 0 : (child.estimate ?? 0);
    const plus = (field: keyof Progress, own: number): number =>
      Math.round((sum[field] + sign * (below[field] + own)) * 1000) / 1000;
    const progress = {
      total: plus("total", 1),
      done: plus("done", done),
      cancelled: plus("cancelled", cancelled),
      estimate: plus("estimate", estimate),
      estimateDone: plus("estimateDone", done * estimate),
    };
    this.note(parent, { progress: progress.total > 0 ? progress : undefined });
  }
}
