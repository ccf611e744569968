import type { TaskChange, Tasks } from "../../packages/core/board/step.ts";
import { PRIORITIES, type Task } from "../../packages/core/board/task.ts";
import { Multimap } from "../../packages/core/multimap.ts";
import type { Store } from "../store/store.ts";
import type { Project } from "./projects.ts";

const IDS_PER_PROJECT = 2 ** 32;
const RARELY_CHANGED = ["priority", "startAt", "parent", "sprint"] as const;

export interface TaskRecord {
  id: number;
  task: string;
}

export function idOf({ id }: Project, number: number): number {
  return id * IDS_PER_PROJECT + number;
}

export function projectIdOf(id: number): number {
  return Math.floor(id / IDS_PER_PROJECT);
}

/** The lowest and highest id in a project, or in all of them. */
export function idsOf(project: Project | undefined): [number, number] {
  return project
    ? [idOf(project, 0), idOf(project, IDS_PER_PROJECT - 1)]
    : [0, Number.MAX_SAFE_INTEGER];
}

export function taskIn({ task }: Pick<TaskRecord, "task">): Task {
  // Only `write` puts anything in this column.
  return JSON.parse(task);
}

/** Tasks on disk. Those in progress are in memory too, and no others. */
export class TaskRows {
  readonly leased = new Map<number, Task>();
  private readonly leasedByGroup = new Multimap<string, number>();
  /** The task that was read last, which is mostly the next to be asked for. */
  private recent: { id: number; task: Task } | undefined;
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
    const sql = "SELECT id, task FROM tasks WHERE state <> 'done' AND state = 'in_progress'";
    for (const row of store.all<TaskRecord>(sql)) this.track(row.id, taskIn(row));
  }

  get(id: number): Task | undefined {
    const known = this.recent?.id === id ? this.recent.task : this.leased.get(id);
    return known ?? this.first("SELECT id, task FROM tasks WHERE id = ?", id);
  }

  first(sql: string, value: unknown): Task | undefined {
    const row = this.store.get<TaskRecord>(sql, value);
    this.recent = row && { id: row.id, task: taskIn(row) };
    return this.recent?.task;
  }

  /** One project's tasks, for the rules. */
  of(project: Project): Tasks {
    return {
      key: project.key,
      lastNumber: project.lastNumber,
      get: (number: number): Task | undefined => this.get(idOf(project, number)),
      numberWithUniqueKey: (uniqueKey: string): number | undefined => {
        const sql = "SELECT number FROM task_unique_keys WHERE project = ? AND unique_key = ?";
        return this.store.get<{ number: number }>(sql, project.id, uniqueKey)?.number;
      },
    };
  }

  leasedInGroup(project: Project, group: string): number {
    return this.leasedByGroup.get(`${project.id} ${group}`).size;
  }

  write(project: Project, { before, after }: TaskChange, lane: string | null): void {
    const { store } = this;
    const id = idOf(project, after.number);
    const json = JSON.stringify(after);
    // SQLite rewrites the index entries of every column that is set, whether or not it changes.
    if (before && RARELY_CHANGED.every((field) => before[field] === after[field])) {
      store.run(
        "UPDATE tasks SET state = ?, lane = ?, task = ? WHERE id = ?",
        after.state,
        lane,
        json,
        id,
      );
    } else {
      const { state, startAt = null, sprint = null } = after;
      const parent = after.parent === undefined ? null : idOf(project, after.parent);
      const priority = PRIORITIES.indexOf(after.priority);
      const sql = "REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
      store.run(sql, id, state, lane, priority, startAt, parent, sprint, json);
    }
    if (!before && after.uniqueKey !== undefined)
      store.run(
        "INSERT INTO task_unique_keys VALUES (?, ?, ?)",
        project.id,
        after.uniqueKey,
        after.number,
      );
    this.recent = undefined;
    this.track(id, after);
  }

  private track(id: number, task: Task): void {
    const groupOf = (group: string): string => `${projectIdOf(id)} ${group}`;
    const formerGroup = this.leased.get(id)?.group;
    if (formerGroup !== undefined) this.leasedByGroup.delete(groupOf(formerGroup), id);
    if (task.holder === undefined) return void this.leased.delete(id);
    this.leased.set(id, task);
    if (task.group !== undefined) this.leasedByGroup.add(groupOf(task.group), id);
  }
}
