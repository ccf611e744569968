import type { Holding, Step } from "../claims/index.ts";
import { BusError } from "../index.ts";
import { type Actor, addressAs, keyAs, parseSibling, parseWorker, projectAs } from "./actor.ts";
import { leaseKey } from "./keys.ts";
import type { Project } from "./project.ts";
import type { BoardChange, BoardEvent, TaskChange, TaskNotice } from "./records.ts";
import { isClosed, type Progress, type Task } from "./task.ts";

const NO_PROGRESS: Progress = { total: 0, done: 0, cancelled: 0, estimate: 0, estimateDone: 0 };

/** Whether two versions of a task add the same to the progress of the same parent. */
function countsAlike(a: Task, b: Task): boolean {
  const isAsOpen = a.state === b.state || (!isClosed(a) && !isClosed(b));
  return (
    isAsOpen && a.parent === b.parent && a.estimate === b.estimate && a.progress === b.progress
  );
}

/**
 * One moment in the life of a project. It collects what a rule does, which the caller must store as
 * one write with the changes of `claims`. The project itself changes only in `commit`, so a rule may
 * refuse at any point before it grants a lease. The step keeps counts of blockers and children true.
 */
export class BoardStep {
  readonly tasks = new Map<number, TaskChange>();
  readonly records: BoardChange[] = [];
  readonly events: BoardEvent[] = [];
  readonly notices: TaskNotice[] = [];
  /** Whether a worker that found no task might find one now. */
  mayHaveWork = false;
  /** Steps of workflows that `settle` has yet to look at. */
  readonly unsettled: number[] = [];
  readonly now: number;
  lastNumber: number;
  private uniqueKeys: Map<string, number> | undefined;

  /** `claims` is a step on the table that has the project's leases. */
  constructor(
    readonly project: Project,
    readonly claims: Step,
    public actor: Actor,
  ) {
    this.now = claims.now;
    this.lastNumber = project.record.lastNumber;
  }

  get(number: number): Task {
    const task = this.tasks.get(number)?.after ?? this.project.task(number);
    if (task) return task;
    const list = `${this.actor.program} task list ${projectAs(this.actor, this.project.key)}`;
    throw new BusError("not_found", `there is no task ${this.key(number)}. See: ${list}`);
  }

  withUniqueKey(uniqueKey: string): Task | undefined {
    const added = this.uniqueKeys?.get(uniqueKey);
    if (added !== undefined) return this.get(added);
    const stored = this.project.source.withUniqueKey(uniqueKey);
    return stored && (this.tasks.get(stored.number)?.after ?? stored);
  }

  /** The claim that is a task's lease, while there is one. */
  holdingOf(number: number): Holding | undefined {
    return this.claims.table.live(this.resourceOf(number));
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
    const next = { revision: before.revision + 1, updatedAt: this.now };
    return this.put(before, Object.assign({}, before, patch, next), type, detail);
  }

  /** Changes a task without a new revision. With a `type`, it is a line of the history. */
  note(number: number, patch: Partial<Task>, type?: string, detail?: object): Task {
    const before = this.get(number);
    return this.put(before, { ...before, ...patch }, type, detail);
  }

  /** Changes a record that is not a task, and adds the event `type` for it. */
  write(change: BoardChange, type: string, detail?: object): void {
    this.records.push(change);
    const about = { project: this.project.key, ...detail };
    this.events.push({ type, by: this.actor.address, detail: about });
  }

  /** A task's key, as the actor writes it. */
  key(number: number): string {
    return keyAs(this.actor, this.project.key, number);
  }

  /** The number in a key as the actor typed it. */
  numberOf(key: string): number {
    return parseSibling(this.actor, this.project.key, key);
  }

  resourceOf(number: number): string {
    return this.tasks.get(number)?.resource ?? leaseKey(this.project.key, number);
  }

  /** A thread's address, as the actor writes it. */
  address(stored: string): string {
    return addressAs(this.actor, stored);
  }

  /** The stored form of an address that the actor typed. */
  worker(typed: string): string {
    return parseWorker(this.actor, this.project.key, typed);
  }

  command(verb: string, number: number): string {
    return `${this.actor.program} task ${verb} ${this.key(number)}`;
  }

  private put(before: Task | undefined, after: Task, type?: string, detail?: object): Task {
    const [change, resource] = [this.tasks.get(after.number), this.resourceOf(after.number)];
    if (change) change.after = after;
    else this.tasks.set(after.number, { resource, before, after });
    if (type) this.events.push({ type, by: this.actor.address, detail, resource, task: after });
    if (!before || !countsAlike(before, after)) {
      if (before?.parent !== undefined) this.countUnder(before.parent, before, -1);
      if (after.parent !== undefined) this.countUnder(after.parent, after, 1);
    }
    if (before && isClosed(before) !== isClosed(after)) {
      for (const dependant of after.blocks ?? []) {
        const open = this.get(dependant).openBlockers ?? 0;
        this.note(dependant, { openBlockers: open + (isClosed(after) ? -1 : 1) });
      }
    }
    if (
      (after.condition && !isClosed(after)) ||
      (after.workflow && before?.state !== after.state)
    ) {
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
