import type { TaskSource } from "../../packages/base/core/board/project.ts";
import type { TaskChange, TaskComment } from "../../packages/base/core/board/records.ts";
import {
  isActionable,
  TASK_STATES,
  type Task,
  type TaskState,
} from "../../packages/base/core/board/task.ts";
import type { Store } from "../store/store.ts";

/** A row's id is made of its project's id and its number, so a key needs no index. */
const IDS_PER_PROJECT = 2 ** 32;

export interface IdRange {
  lowest: number;
  highest: number;
}
export const ALL_IDS: IdRange = { lowest: 0, highest: Number.MAX_SAFE_INTEGER };

export function splitId(id: number): [projectId: number, number: number] {
  return [Math.floor(id / IDS_PER_PROJECT), id % IDS_PER_PROJECT];
}

/** New tasks are mostly leased soon, so this many small ones stay in memory until then. */
const KEPT_TASKS = 50_000;
const KEPT_CHARS = 1_000;
const ROWS_PER_PAGE = 5_000;

const PLAN_COLUMNS = `title, kind, priority, assignee, labels, parent, sprint, start_at, failures,
  creator, created_at, description, payload, details`;
/** All that a lease's start or end changes. These are written without the rest of the row. */
const WORK_COLUMNS = "state, holder, revision, updated_at, reason, worker, result, evidence";
const WORK_FIELDS = new Set(WORK_COLUMNS.replace("updated_at", "updatedAt").split(", "));

const placesFor = (columns: string): string => columns.replace(/\w+/g, "?");
const ALL_COLUMNS = `id, project, number, ${WORK_COLUMNS}, ${PLAN_COLUMNS}`;
// OR FAIL spares SQLite an undo log for each statement. A failure undoes the whole transaction.
const INSERT = `INSERT OR FAIL INTO tasks (${ALL_COLUMNS}) VALUES (${placesFor(ALL_COLUMNS)})`;
const update = (columns: string): string =>
  `UPDATE OR FAIL tasks SET (${columns}) = (${placesFor(columns)}) WHERE id = ?`;
const [UPDATE_WORK, UPDATE_PLAN] = [update(WORK_COLUMNS), update(PLAN_COLUMNS)];

function toJson(value: unknown): string | undefined {
  return value === undefined ? undefined : JSON.stringify(value);
}

function workOf(task: Task): unknown[] {
  const { state, holder, revision, updatedAt, reason, worker, result, evidence } = task;
  return [state, holder, revision, updatedAt, reason, worker, toJson(result), evidence];
}

/** A field with no column of its own goes into `details`, by its name. */
function planOf(task: Task): unknown[] {
  // biome-ignore format: a line for each kind of column
  const {
    number, state, holder, revision, updatedAt, reason, worker, result, evidence,
    title, kind, priority, assignee, labels, parent, sprint, startAt, failures,
    creator, createdAt, description, payload, ...details
  } = task;
  // biome-ignore format: as PLAN_COLUMNS
  return [
    title, kind, priority, assignee, toJson(labels), parent, sprint, startAt, failures,
    creator, createdAt, description, toJson(payload), JSON.stringify(details),
  ];
}

function planChanged(before: Task, after: Task): boolean {
  let field: keyof Task;
  for (field in after) if (after[field] !== before[field] && !WORK_FIELDS.has(field)) return true;
  return false;
}

const JSON_COLUMNS = new Set(["labels", "payload", "result"]);
const SELECTED = `number, ${WORK_COLUMNS}, ${PLAN_COLUMNS}`.replace(/(\w+)_at/g, "$& AS $1At");

type Row = Record<string, string | number | null>;

/** The row is trusted, since only this file writes it. */
function taskOf({ details, ...columns }: Row): Task {
  const task = JSON.parse(String(details));
  for (const [name, value] of Object.entries(columns)) {
    if (value !== null) task[name] = JSON_COLUMNS.has(name) ? JSON.parse(String(value)) : value;
  }
  return task;
}

/** What its unique key keeps of a task that was pruned. */
type Remains = Pick<Task, "number" | "state" | "revision">;
const BLANK = { title: "", kind: "task", priority: "medium", createdAt: 0, updatedAt: 0 } as const;

/** One project's tasks in SQLite, with their comments and unique keys. */
export class TaskRows implements TaskSource {
  readonly ids: IdRange;
  readonly counts: Record<TaskState, number>;
  private readonly kept = new Map<number, Task>();

  constructor(
    private readonly store: Store,
    readonly projectId: number,
    private readonly key: string,
  ) {
    this.ids = { lowest: this.idOf(0), highest: this.idOf(IDS_PER_PROJECT - 1) };
    const sql = `SELECT count(*) AS count FROM tasks INDEXED BY tasks_by_state
      WHERE state = ? AND id BETWEEN @lowest AND @highest`;
    this.counts = Object.fromEntries(
      TASK_STATES.map((state) => [state, store.get<Row>(sql, state, this.ids)?.count]),
    ) as Record<TaskState, number>;
  }

  idOf(number: number): number {
    return this.projectId * IDS_PER_PROJECT + number;
  }

  get(number: number): Task | undefined {
    const kept = this.kept.get(number);
    if (kept) return kept;
    const row = this.store.get<Row>(
      `SELECT ${SELECTED} FROM tasks WHERE id = ?`,
      this.idOf(number),
    );
    return row && taskOf(row);
  }

  withUniqueKey(uniqueKey: string): Task | undefined {
    const sql = `SELECT number, last_state AS state, last_revision AS revision
      FROM task_unique_keys WHERE project = ? AND unique_key = ?`;
    const row = this.store.get<Remains>(sql, this.projectId, uniqueKey);
    return row && (this.get(row.number) ?? { ...BLANK, ...row });
  }

  inSprint(name: string): number[] {
    return this.numbersWhere("tasks_by_sprint WHERE sprint = ?", name);
  }

  doneInSprint(name: string): number {
    return this.numbersWhere("tasks_by_sprint WHERE sprint = ? AND state = 'done'", name).length;
  }

  childrenOf(parent: number): number[] {
    return this.numbersWhere("tasks_by_parent WHERE parent = ?", parent);
  }

  /** The tasks that a project indexes at its start. Ready ones lack all that no index reads. */
  *toIndex(): Generator<Task> {
    const sql = `SELECT number, state, kind, priority, assignee, labels, start_at AS startAt, details
      FROM tasks INDEXED BY tasks_by_state
      WHERE state = 'ready' AND id > ? AND id <= ? ORDER BY id LIMIT ${ROWS_PER_PAGE}`;
    for (let last: number | undefined = 0; last !== undefined; ) {
      const page: Task[] = this.store.all<Row>(sql, this.idOf(last), this.ids.highest).map(taskOf);
      yield* page;
      last = page.at(-1)?.number;
    }
    const others = [
      ...this.numbersWhere("tasks_by_state WHERE state = 'in_progress'"),
      ...this.numbersWhere("tasks_by_start WHERE start_at IS NOT NULL AND state <> 'ready'"),
    ];
    yield* others.flatMap((number) => this.get(number) ?? []);
  }

  write({ before, after }: TaskChange): void {
    const { store, counts, kept } = this;
    const { number, uniqueKey } = after;
    const id = this.idOf(number);
    counts[after.state]++;
    if (before) {
      counts[before.state]--;
      kept.delete(number);
      store.run(UPDATE_WORK, ...workOf(after), id);
      if (planChanged(before, after)) store.run(UPDATE_PLAN, ...planOf(after), id);
      return;
    }
    const plan = planOf(after);
    store.run(INSERT, id, this.key, number, ...workOf(after), ...plan);
    const chars = plan.reduce<number>((sum, v) => sum + (typeof v === "string" ? v.length : 0), 0);
    if (isActionable(after) && chars < KEPT_CHARS && kept.size < KEPT_TASKS)
      kept.set(number, after);
    if (uniqueKey === undefined) return;
    const sql = "INSERT INTO task_unique_keys VALUES (?, ?, ?, NULL, NULL)";
    store.run(sql, this.projectId, uniqueKey, number);
  }

  /** Deletes a closed task that no other names. */
  remove({ number, state, revision, uniqueKey, comments }: Task): void {
    const { store } = this;
    this.counts[state]--;
    store.run("DELETE FROM tasks WHERE id = ?", this.idOf(number));
    if (comments) store.run("DELETE FROM task_comments WHERE task = ?", this.idOf(number));
    if (uniqueKey === undefined) return;
    const sql = `UPDATE task_unique_keys SET last_state = ?, last_revision = ?
      WHERE project = ? AND unique_key = ?`;
    store.run(sql, state, revision, this.projectId, uniqueKey);
  }

  addComment(task: number, number: number, { author, createdAt, text }: TaskComment): void {
    const sql = "INSERT INTO task_comments VALUES (?, ?, ?, ?, ?)";
    this.store.run(sql, this.idOf(task), number, author, createdAt, text);
  }

  /** The newest ones, oldest first. */
  commentsOn({ number, comments = 0 }: Task, most: number = comments): TaskComment[] {
    if (comments === 0) return [];
    const sql = `SELECT author, created_at AS createdAt, text FROM task_comments
      WHERE task = ? AND number > ? ORDER BY number`;
    return this.store.all<TaskComment>(sql, this.idOf(number), comments - most);
  }

  private numbersWhere(indexAndCondition: string, ...values: unknown[]): number[] {
    const sql = `SELECT id FROM tasks INDEXED BY ${indexAndCondition}
      AND id BETWEEN @lowest AND @highest ORDER BY id`;
    const rows = this.store.all<{ id: number }>(sql, ...values, this.ids);
    return rows.map(({ id }) => id - this.ids.lowest);
  }
}
