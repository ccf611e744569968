import { type BoardChange, Project, type Task } from "../../packages/base/core/board/index.ts";
import { assert } from "../../packages/base/core/index.ts";
import { applyPatch, type LogEntry } from "../../packages/base/protocol/index.ts";
import type { BoardHeader, BoardUpdate, Segment } from "./board-records.ts";
import { charsOf, TaskMemory } from "./task-memory.ts";

const TASKS_PER_UPDATE = 100;

/** One shared project in memory, with the end of its log. Only `apply` changes it. */
export class SharedBoard {
  readonly header: BoardHeader;
  readonly segments: Segment[];
  /** The entries after the last segment. */
  readonly tail: { entry: LogEntry; chars: number }[] = [];
  tailChars = 0;
  readonly memory = new TaskMemory();
  readonly project: Project<TaskMemory>;
  private recordChars = 0;
  private readonly charsByRecord = new Map<string, number>();

  constructor(
    readonly id: string,
    begun: { header: BoardHeader; segments: Segment[] },
  ) {
    this.header = { ...begun.header };
    this.segments = [...begun.segments];
    const settings = { name: null, paused: false, shared: true, cap: null, groupCaps: [] };
    const record = { key: this.header.project, ...settings, lastNumber: 0 };
    this.project = new Project(record, this.memory);
  }

  /** The room that it takes, without its tail. */
  get chars(): number {
    return this.memory.chars + this.recordChars;
  }

  get archivedThrough(): number {
    return this.segments.at(-1)?.last ?? 0;
  }

  apply(update: Exclude<BoardUpdate, { type: "begun" }>): void {
    if (update.type === "logged") this.log(update.entry);
    else if (update.type === "archived") this.archive(update.segment);
    else if (update.type === "evicted") this.evict(update.tasks);
    else {
      for (const task of update.tasks ?? []) this.put(task);
      for (const change of update.records ?? []) this.write(change);
      for (const entry of update.tail ?? []) this.append(entry);
    }
  }

  /** The updates that build it from nothing. */
  whole(): BoardUpdate[] {
    const { record, sprints, schedules, waits } = this.project;
    const records: BoardChange[] = [{ table: "project", value: record }];
    for (const value of sprints.values()) records.push({ table: "sprint", value });
    for (const [name, value] of schedules) records.push({ table: "schedule", name, value });
    for (const [address, value] of waits) records.push({ table: "wait", address, value });
    const updates: BoardUpdate[] = [
      { type: "begun", header: { ...this.header }, segments: [...this.segments] },
      { type: "loaded", records, tail: this.tail.map(({ entry }) => entry) },
    ];
    const tasks = [...this.memory.tasks.values()];
    for (let first = 0; first < tasks.length; first += TASKS_PER_UPDATE) {
      updates.push({ type: "loaded", tasks: tasks.slice(first, first + TASKS_PER_UPDATE) });
    }
    return updates;
  }

  private log(entry: LogEntry): void {
    const { header } = this;
    assert(entry.seq === header.seq + 1, "a log has no gap");
    header.seq = entry.seq;
    header.version = entry.version;
    if (entry.prunedKeys?.length) header.keysThrough = entry.seq;
    for (const task of entry.tasks) this.put(task);
    for (const patch of entry.patches) {
      const before = this.memory.tasks.get(patch.number);
      assert(before, "only a task in memory changes");
      this.put(applyPatch(before, patch));
    }
    for (const change of entry.records) this.write(change);
    this.append(entry);
  }

  private put(task: Task): void {
    this.memory.put(task);
    this.project.index(task);
  }

  private write(change: BoardChange): void {
    // The step that logged it has applied it too, and a schedule's deadline goes by its identity.
    const isSchedule = change.table === "schedule" && change.value !== null;
    this.project.apply(isSchedule ? structuredClone(change) : change);
    if (change.table !== "sprint" && change.table !== "schedule") return;
    const id = `${change.table} ${change.table === "sprint" ? change.value.name : change.name}`;
    const chars = change.value ? charsOf(change.value) : 0;
    this.recordChars += chars - (this.charsByRecord.get(id) ?? 0);
    if (chars === 0) this.charsByRecord.delete(id);
    else this.charsByRecord.set(id, chars);
  }

  private append(entry: LogEntry): void {
    const chars = charsOf(entry);
    this.tail.push({ entry, chars });
    this.tailChars += chars;
  }

  private archive(segment: Segment): void {
    assert(segment.first === this.archivedThrough + 1, "a log's segments have no gap");
    this.segments.push(segment);
    const archived = this.tail.splice(0, segment.last - segment.first + 1);
    for (const { chars } of archived) this.tailChars -= chars;
  }

  private evict(numbers: number[]): void {
    const { header, memory, archivedThrough } = this;
    header.evictedThrough = archivedThrough;
    for (const number of numbers) {
      if (memory.tasks.get(number)?.uniqueKey !== undefined) {
        header.keysThrough = Math.max(header.keysThrough, archivedThrough);
      }
      memory.delete(number);
    }
  }
}
