import type { TaskChange, Tasks } from "../../packages/base/core/board/step.ts";
import type { Task } from "../../packages/base/core/board/task.ts";
import { Multimap } from "../../packages/base/core/multimap.ts";
import type { Store } from "../store/store.ts";
import { idOf, idsOf, projectIdOf } from "./ids.ts";
import type { Project } from "./projects.ts";
import { TaskTables, type Unwritten } from "./tables.ts";

/** Past this many leases that their rows do not show, the rows are written. */
const MOST_UNSHOWN_LEASES = 1_024;

/** What its unique key keeps of a task that was pruned. */
type Remains = Pick<Task, "number" | "state" | "revision">;
const BLANK = { title: "", kind: "task", priority: "medium", createdAt: 0, updatedAt: 0 } as const;

/**
 * Tasks as they are now. Those in progress are kept in memory, and no others. A commit's rows are
 * written together, at its end. The start of a lease is not written at all until a query needs it:
 * its claim is on disk and says as much, and most tasks are finished before anyone asks.
 */
export class TaskRows {
  readonly leased = new Map<number, Task>();
  private readonly leasedByGroup = new Multimap<string, number>();
  private readonly unwritten = new Map<number, Unwritten>();
  private readonly unshownLeases = new Map<number, Unwritten>();
  /** The task that was found last, which is mostly the next to be asked for. */
  private recent: { id: number; task: Task } | undefined;
  private readonly tables: TaskTables;

  constructor(private readonly store: Store) {
    this.tables = new TaskTables(store);
    const inProgress = this.find("SELECT id FROM task_places WHERE place = 'in_progress'");
    for (const { id, task } of inProgress) this.track(id, task);
  }

  get(id: number): Task | undefined {
    if (this.recent?.id === id) return this.recent.task;
    const known = this.leased.get(id) ?? this.unwritten.get(id)?.task;
    if (known) return known;
    const task = this.tables.read(id);
    return task && this.keepAtHand(id, task);
  }

  keepAtHand(id: number, task: Task): Task {
    this.recent = { id, task };
    return task;
  }

  /** Queries the tables, once they are up to date. */
  select<Row>(sql: string, ...values: unknown[]): Row[] {
    this.showLeases();
    this.flush();
    return this.store.all<Row>(sql, ...values);
  }

  /** The tasks whose ids a query selects. */
  find(sql: string, ...values: unknown[]): { id: number; task: Task }[] {
    return this.select<{ id: number }>(sql, ...values).flatMap(({ id }) => {
      const task = this.get(id);
      return task ? { id, task } : [];
    });
  }

  /** Up to `count` of a lane's oldest tasks, from the number `from` on. None only if it has none. */
  readLane(project: Project, lane: string, from: number, count: number): Task[] {
    this.flush();
    const [, highest] = idsOf(project);
    for (let [lowest, most] = [idOf(project, from), count]; ; most *= 2) {
      const tasks = this.tables.readLane(lane, lowest, highest, most);
      const free = tasks.filter(({ number }) => !this.leased.has(idOf(project, number)));
      const last = tasks.at(-1);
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
      withUniqueKey: (uniqueKey: string): Task | undefined => {
        const sql = `SELECT number, last_state AS state, last_revision AS revision
          FROM task_unique_keys WHERE project = ? AND unique_key = ?`;
        const row = this.store.get<Remains>(sql, project.id, uniqueKey);
        return row && (this.get(idOf(project, row.number)) ?? { ...BLANK, ...row });
      },
    };
  }

  leasedInGroup(project: Project, group: string): number {
    return this.leasedByGroup.get(`${project.id} ${group}`).size;
  }

  write(project: Project, { before, after: task }: TaskChange): void {
    const id = idOf(project, task.number);
    const earlier = before && (this.unshownLeases.get(id) ?? this.unwritten.get(id));
    const change = { stored: earlier ? earlier.stored : before, task };
    // A claim does not say which forwarded request took it.
    const isInClaim = before?.holder === undefined && task.holder && task.request === undefined;
    if (isInClaim && !earlier) {
      this.unshownLeases.set(id, change);
      if (this.unshownLeases.size > MOST_UNSHOWN_LEASES) this.showLeases();
    } else {
      if (earlier) this.unshownLeases.delete(id);
      this.owe(id, change);
    }
    if (!before && task.uniqueKey !== undefined) {
      const sql = "INSERT INTO task_unique_keys VALUES (?, ?, ?, NULL, NULL)";
      this.store.run(sql, project.id, task.uniqueKey, task.number);
    }
    this.recent = undefined;
    if (before?.holder !== undefined) this.untrack(id, before);
    if (task.holder !== undefined) this.track(id, task);
  }

  /** Deletes a closed task that no other names. */
  remove(project: Project, task: Task): void {
    const { number, state, revision, uniqueKey } = task;
    this.flush();
    this.recent = undefined;
    this.tables.remove(idOf(project, number), task);
    if (uniqueKey === undefined) return;
    const sql = `UPDATE task_unique_keys SET last_state = ?, last_revision = ?
      WHERE project = ? AND unique_key = ?`;
    this.store.run(sql, state, revision, project.id, uniqueKey);
  }

  private owe(id: number, change: Unwritten): void {
    if (this.unwritten.size === 0) this.store.beforeCommit(this.flush);
    this.unwritten.set(id, change);
  }

  private showLeases(): void {
    for (const [id, change] of this.unshownLeases) this.owe(id, change);
    this.unshownLeases.clear();
  }

  private readonly flush = (): void => {
    this.tables.write(this.unwritten);
    this.unwritten.clear();
  };

  private track(id: number, task: Task): void {
    this.leased.set(id, task);
    if (task.group !== undefined) this.leasedByGroup.add(`${projectIdOf(id)} ${task.group}`, id);
  }

  private untrack(id: number, { group }: Task): void {
    this.leased.delete(id);
    if (group !== undefined) this.leasedByGroup.delete(`${projectIdOf(id)} ${group}`, id);
  }
}
