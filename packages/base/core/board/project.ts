import { DeadlineQueue, Multimap } from "../index.ts";
import { ReadyQueues } from "./ready-queues.ts";
import type { BoardChange, ProjectRecord, Schedule, Sprint, TaskWait } from "./records.ts";
import { isClosed, type Task } from "./task.ts";

/** Where a project's tasks are kept. It must have each step's changes before the next step begins. */
export interface TaskSource {
  get(number: number): Task | undefined;
  isOpen(number: number): boolean;
  /** Of a task that was pruned, only the number, state and revision are left. */
  withUniqueKey(uniqueKey: string): Task | undefined;
  /** The numbers of a sprint's tasks, in order. */
  inSprint(name: string): number[];
}

/** A task that waits for its start, or for the end of a backoff. */
interface Pause {
  number: number;
  startAt: number;
  pauseMs: number | undefined;
}

/** What the rules keep in memory of one project: its records, and indexes of its tasks. */
export class Project<Source extends TaskSource = TaskSource> {
  readonly key: string;
  readonly sprints = new Map<string, Sprint>();
  readonly schedules = new Map<string, Schedule>();
  /** By address. */
  readonly waits = new Map<string, TaskWait>();
  /** For a wait that got no task: how far it has looked, and the caps that were in its way. */
  readonly misses = new WeakMap<TaskWait, { queuesSeen: number; fullGroups: Set<string> }>();
  readonly ready = new ReadyQueues();
  readonly leased = new Map<number, Task>();
  readonly leasedByGroup = new Multimap<string, number>();
  /** The open tasks of each assignee. */
  readonly assigned = new Multimap<string, number>();
  private readonly assigneeOf = new Map<number, string>();
  readonly pauses = new Map<number, Pause>();
  readonly deadlines = new DeadlineQueue<Pause | Schedule>(
    (due) => due === ("cron" in due ? this.schedules.get(due.name) : this.pauses.get(due.number)),
  );

  constructor(
    public record: ProjectRecord,
    readonly source: Source,
  ) {
    this.key = record.key;
  }

  task(number: number): Task | undefined {
    return this.leased.get(number) ?? this.source.get(number);
  }

  /** Every thread that an open task or a schedule is assigned to. */
  assignees(): string[] {
    const ofSchedules = [...this.schedules.values()].flatMap(({ task }) => task.assignee ?? []);
    return [...new Set([...this.assigned.keys(), ...ofSchedules])];
  }

  /**
   * Brings the indexes up to date with a task. At a start, give it each one that is ready, leased or
   * paused, or open and assigned.
   */
  index(task: Task): void {
    const { number, holder, group, startAt, pauseMs } = task;
    this.ready.update(task);
    this.indexAssignee(number, isClosed(task) ? undefined : task.assignee);

    const formerGroup = this.leased.get(number)?.group;
    if (formerGroup !== undefined) this.leasedByGroup.delete(formerGroup, number);
    if (holder !== undefined && group !== undefined) this.leasedByGroup.add(group, number);
    if (holder === undefined) this.leased.delete(number);
    else this.leased.set(number, task);

    if (startAt === undefined) return void this.pauses.delete(number);
    const pause = { number, startAt, pauseMs };
    this.pauses.set(number, pause);
    this.deadlines.add(startAt, pause);
  }

  apply(change: BoardChange): void {
    if (change.table === "project") this.record = change.value;
    else if (change.table === "sprint") this.sprints.set(change.value.name, change.value);
    else if (change.table === "wait") {
      if (change.value) this.waits.set(change.address, change.value);
      else this.waits.delete(change.address);
    } else if (change.table === "schedule") {
      if (!change.value) return void this.schedules.delete(change.name);
      this.schedules.set(change.name, change.value);
      // One that has run out stays, since the clock may yet be set back.
      this.deadlines.add(change.value.nextAt ?? Number.MAX_SAFE_INTEGER, change.value);
    }
  }

  private indexAssignee(number: number, assignee: string | undefined): void {
    const former = this.assigneeOf.get(number);
    if (former === assignee) return;
    if (former !== undefined) this.assigned.delete(former, number);
    if (assignee === undefined) return void this.assigneeOf.delete(number);
    this.assigned.add(assignee, number);
    this.assigneeOf.set(number, assignee);
  }
}
