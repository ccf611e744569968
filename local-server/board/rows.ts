import type { TaskChange, Tasks } from "../../packages/core/board/step.ts";
import type { Task } from "../../packages/core/board/task.ts";
import { Multimap } from "../../packages/core/multimap.ts";
import type { Store } from "../store/store.ts";
import type { Project } from "./projects.ts";

const IDS_PER_PROJECT = 2 ** 32;
/** Past this many leases that their rows do not show, the rows are written. */
const MOST_UNSHOWN_LEASES = 1_024;

/** OR FAIL spares SQLite a journal of the statement. A failure undoes the whole transaction. */
function upsertOf(rows: string): string {
  return `INSERT OR FAIL INTO tasks VALUES ${rows} ON CONFLICT DO UPDATE SET
    place = excluded.place, start_at = excluded.start_at,
    parent = excluded.parent, sprint = excluded.sprint, task = excluded.task`;
}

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

/**
 * Tasks on disk. Those in progress are in memory too, and no others. A commit's rows are written
 * together, at its end. The start of a lease is not written at all until a query needs it: its claim
 * is on disk and says as much, and most tasks are finished before anyone asks.
 */
export class TaskRows {
  readonly leased = new Map<number, Task>();
  private readonly leasedByGroup = new Multimap<string, number>();
  private readonly unwritten = new Map<number, { task: Task; lane: string | null }>();
  private readonly unshownLeases = new Map<number, Task>();
  /** The task that was found last, which is mostly the next to be asked for. */
  private recent: { id: number; task: Task } | undefined;
  private readonly upsert: (values: unknown[]) => void;

  constructor(private readonly store: Store) {
    this.upsert = store.inserter(6, upsertOf);
    const sql = "SELECT id, task FROM tasks WHERE place = 'in_progress'";
    for (const row of store.all<TaskRecord>(sql)) this.track(row.id, taskIn(row));
  }

  get(id: number): Task | undefined {
    if (this.recent?.id === id) return this.recent.task;
    const known = this.leased.get(id) ?? this.unwritten.get(id)?.task;
    if (known) return known;
    const row = this.store.get<Pick<TaskRecord, "task">>("SELECT task FROM tasks WHERE id = ?", id);
    return row && this.keepAtHand(id, taskIn(row));
  }

  keepAtHand(id: number, task: Task): Task {
    this.recent = { id, task };
    return task;
  }

  /** Queries the table, once that is up to date. */
  select<Row>(sql: string, ...values: unknown[]): Row[] {
    this.showLeases();
    this.flush();
    return this.store.all<Row>(sql, ...values);
  }

  /** Up to `count` of a lane's oldest tasks, from the number `from` on. None only if it has none. */
  headOf(project: Project, lane: string, from: number, count: number): Task[] {
    this.flush();
    // One text is quicker to fetch, and to parse, than a row for each.
    const sql = `SELECT '[' || group_concat(task) || ']' AS tasks FROM
      (SELECT task FROM tasks WHERE place = ? AND id BETWEEN ? AND ? ORDER BY id LIMIT +?)`;
    const [, highest] = idsOf(project);
    for (let [lowest, limit] = [idOf(project, from), count]; ; limit *= 2) {
      const read = this.store.get<{ tasks: string | null }>(sql, lane, lowest, highest, limit);
      const tasks: Task[] = JSON.parse(read?.tasks ?? "[]");
      const last = tasks.sort((a, b) => a.number - b.number).at(-1);
      const free = tasks.filter(({ number }) => !this.leased.has(idOf(project, number)));
      if (free.length > 0 || !last) return free.slice(0, count);
      lowest = idOf(project, last.number) + 1;
    }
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
    // A claim does not say which forwarded request took it.
    const isInClaim = before?.holder === undefined && after.holder && after.request === undefined;
    if (isInClaim && !this.unwritten.has(id)) {
      this.unshownLeases.set(id, after);
      if (this.unshownLeases.size > MOST_UNSHOWN_LEASES) this.showLeases();
    } else {
      this.unshownLeases.delete(id);
      this.owe(id, after, lane);
    }
    if (!before && after.uniqueKey !== undefined) {
      store.run(
        "INSERT INTO task_unique_keys VALUES (?, ?, ?)",
        project.id,
        after.uniqueKey,
        after.number,
      );
    }
    this.recent = undefined;
    this.track(id, after);
  }

  private owe(id: number, task: Task, lane: string | null): void {
    this.unwritten.set(id, { task, lane });
    this.store.beforeCommit(this.flush);
  }

  private showLeases(): void {
    for (const [id, task] of this.unshownLeases) this.owe(id, task, null);
    this.unshownLeases.clear();
  }

  private readonly flush = (): void => {
    const values: unknown[] = [];
    for (const [id, { task, lane }] of this.unwritten) {
      const { number, state, startAt = null, sprint = null } = task;
      const parent = task.parent === undefined ? null : id - number + task.parent;
      const place = lane ?? (state === "done" ? null : state);
      values.push(id, place, startAt, parent, sprint, JSON.stringify(task));
    }
    this.unwritten.clear();
    this.upsert(values);
  };

  private track(id: number, task: Task): void {
    const groupOf = (group: string): string => `${projectIdOf(id)} ${group}`;
    const formerGroup = this.leased.get(id)?.group;
    if (formerGroup !== undefined) this.leasedByGroup.delete(groupOf(formerGroup), id);
    if (task.holder === undefined) return void this.leased.delete(id);
    this.leased.set(id, task);
    if (task.group !== undefined) this.leasedByGroup.add(groupOf(task.group), id);
  }
}
