import {
  isActionable,
  isClosed,
  isHindered,
  TASK_STATES,
  type Task,
  type TaskChange,
  type TaskComment,
  type TaskSource,
  type TaskState,
} from "../../packages/base/core/board/index.ts";
import type { Store } from "../store/index.ts";

/** A row's id is made of its project's id and its number, so a key needs no index. */
const IDS_PER_PROJECT = 2 ** 32;

export interface IdRange {
  lowest: number;
  highest: number;
}
export const ALL_IDS: IdRange = { lowest: 0, highest: Number.MAX_SAFE_INTEGER };

export function idsOf(projectId: number): IdRange {
  const lowest = projectId * IDS_PER_PROJECT;
  return { lowest, highest: lowest + IDS_PER_PROJECT - 1 };
}

export function splitId(id: number): [projectId: number, number: number] {
  return [Math.floor(id / IDS_PER_PROJECT), id % IDS_PER_PROJECT];
}

/** A new task is mostly leased soon. This many small ones stay in memory until that lease ends, which spares two reads. */
const KEPT_TASKS = 50_000;
const KEPT_CHARS = 1_000;

type Field = keyof Task;

/** The fields that have a column. Any other is kept in `details`, under its name. */
const FIELDS: Field[] = [
  "number",
  "state",
  "holder",
  "title",
  "kind",
  "priority",
  "assignee",
  "labels",
  "parent",
  "sprint",
  "startAt",
  "failures",
  "creator",
  "createdAt",
  "updatedAt",
  "revision",
  "reason",
  "worker",
  "evidence",
  "result",
  "description",
  "payload",
];
const HAS_COLUMN = new Set(FIELDS);
const IS_JSON = new Set<Field>(["labels", "payload", "result"]);
/** What the indexes of a project read of a ready task, besides `details`. */
const INDEXED: Field[] = ["number", "state", "kind", "priority", "assignee", "labels", "startAt"];

function columnsOf(fields: Field[]): string {
  return fields.join().replace(/[A-Z]/g, "_$&").toLowerCase();
}

function selectOf(fields: Field[]): string {
  return `SELECT details, ${columnsOf(fields)} FROM tasks`;
}

const [COLUMNS, PLACES] = [`details, ${columnsOf(FIELDS)}`, `?, ${FIELDS.map(() => "?")}`];
// OR FAIL spares SQLite an undo log for each statement. A failure undoes the whole transaction.
const INSERT = `INSERT OR FAIL INTO tasks (id, project, ${COLUMNS}) VALUES (?, ?, ${PLACES})`;
const UPDATE = `UPDATE OR FAIL tasks SET (${COLUMNS}) = (${PLACES}) WHERE id = ?`;
const SELECT = `${selectOf(FIELDS)} WHERE id = ?`;

/** The start or end of a lease changes only these, so it is written without the rest of the row. */
const WORK: Field[] = [
  "state",
  "holder",
  "revision",
  "updatedAt",
  "reason",
  "worker",
  "evidence",
  "result",
];
const IS_WORK = new Set(WORK);
const UPDATE_WORK = `UPDATE OR FAIL tasks SET (${columnsOf(WORK)}) = (${WORK.map(() => "?")}) WHERE id = ?`;

function workOf(task: Task): unknown[] {
  const { state, holder, revision, updatedAt, reason, worker, evidence, result } = task;
  return [state, holder, revision, updatedAt, reason, worker, evidence, JSON.stringify(result)];
}

function onlyWorkChanged(before: Task, after: Task): boolean {
  let field: Field;
  for (field in after) if (after[field] !== before[field] && !IS_WORK.has(field)) return false;
  return true;
}

function valuesOf(task: Task): unknown[] {
  const details: Partial<Record<Field, unknown>> = {};
  let name: Field;
  for (name in task) if (!HAS_COLUMN.has(name)) details[name] = task[name];
  const values = FIELDS.map((field) =>
    IS_JSON.has(field) ? JSON.stringify(task[field]) : task[field],
  );
  return [JSON.stringify(details), ...values];
}

/** The row is trusted, since only this file writes it. */
function taskOf([details, ...values]: unknown[], fields: Field[]): Task {
  const task = JSON.parse(String(details));
  for (const [index, field] of fields.entries()) {
    const value = values[index];
    if (value !== null) task[field] = IS_JSON.has(field) ? JSON.parse(String(value)) : value;
  }
  return task;
}

export type RowChange = Omit<TaskChange, "resource">;

/** What its unique key keeps of a task that was pruned. */
type Remains = Pick<Task, "number" | "state" | "revision">;
const BLANK = { title: "", kind: "task", priority: "medium", createdAt: 0, updatedAt: 0 } as const;

/** One project's tasks in SQLite, with their comments and unique keys. */
export class TaskRows implements TaskSource {
  readonly ids: IdRange;
  readonly counts: Record<TaskState, number>;
  private readonly kept = new Map<number, Task>();
  private knownHindered: Set<number> | undefined;

  constructor(
    private readonly store: Store,
    readonly projectId: number,
    private readonly key: string,
  ) {
    this.ids = idsOf(projectId);
    const sql = `SELECT count(*) AS count FROM tasks INDEXED BY tasks_by_state
      WHERE state = ? AND id BETWEEN @lowest AND @highest`;
    this.counts = Object.fromEntries(
      TASK_STATES.map((state) => [
        state,
        store.get<{ count: number }>(sql, state, this.ids)?.count,
      ]),
    ) as Record<TaskState, number>;
  }

  idOf(number: number): number {
    return this.projectId * IDS_PER_PROJECT + number;
  }

  get(number: number): Task | undefined {
    const kept = this.kept.get(number);
    if (kept) return kept;
    const [row] = this.store.eachList(SELECT, this.idOf(number));
    return row && taskOf(row, FIELDS);
  }

  isOpen(number: number): boolean {
    const task = this.get(number);
    return task !== undefined && !isClosed(task);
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

  /** The numbers of the hindered tasks. They are read at the first call, and then kept up to date. */
  hindered(): ReadonlySet<number> {
    if (this.knownHindered) return this.knownHindered;
    this.knownHindered = new Set();
    // Most tasks have none of these, and so nothing that could hinder them.
    for (const task of this.readyWhere("kind = 'epic' OR start_at NOT NULL OR details <> '{}'")) {
      if (isHindered(task)) this.knownHindered.add(task.number);
    }
    return this.knownHindered;
  }

  /** The first `most` tasks in a state, by number. Each is read when it is asked for. */
  *inState(state: TaskState, most: number): Generator<Task> {
    const sql = `${selectOf(FIELDS)} INDEXED BY tasks_by_state
      WHERE state = ? AND id BETWEEN @lowest AND @highest ORDER BY id LIMIT ?`;
    for (const row of this.store.eachList(sql, state, most, this.ids)) yield taskOf(row, FIELDS);
  }

  /** For `Project.index`, at a start. A ready task has only the fields that this reads. */
  *toIndex(): Generator<Task> {
    yield* this.readyWhere("TRUE");
    const others = [
      ...this.numbersWhere("tasks_by_state WHERE state = 'in_progress'"),
      ...this.numbersWhere("tasks_by_start WHERE start_at IS NOT NULL AND state <> 'ready'"),
      ...this.numbersWhere(
        "tasks_by_state WHERE state IN ('backlog', 'blocked', 'in_review', 'failed') AND assignee IS NOT NULL",
      ),
    ];
    yield* others.flatMap((number) => this.get(number) ?? []);
  }

  write({ before, after }: RowChange): void {
    const { store, counts, kept } = this;
    const { number, uniqueKey } = after;
    const id = this.idOf(number);
    counts[after.state]++;
    if (isHindered(after)) this.knownHindered?.add(number);
    else this.knownHindered?.delete(number);
    if (before) {
      counts[before.state]--;
      if (after.state === "in_progress" && kept.has(number)) kept.set(number, after);
      else kept.delete(number);
      if (onlyWorkChanged(before, after)) store.run(UPDATE_WORK, ...workOf(after), id);
      else store.run(UPDATE, ...valuesOf(after), id);
      return;
    }
    const values = valuesOf(after);
    store.run(INSERT, id, this.key, ...values);
    let chars = 0;
    for (const value of values) if (typeof value === "string") chars += value.length;
    if (isActionable(after) && chars < KEPT_CHARS && kept.size < KEPT_TASKS)
      kept.set(number, after);
    if (uniqueKey === undefined) return;
    const sql = "REPLACE INTO task_unique_keys VALUES (?, ?, ?, NULL, NULL)";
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

  addPrunedKey({ uniqueKey, number, state, revision }: Remains & { uniqueKey: string }): void {
    const sql = "REPLACE INTO task_unique_keys VALUES (?, ?, ?, ?, ?)";
    this.store.run(sql, this.projectId, uniqueKey, number, state, revision);
  }

  addComment(task: number, number: number, { author, createdAt, text }: TaskComment): void {
    const sql = "REPLACE INTO task_comments VALUES (?, ?, ?, ?, ?)";
    this.store.run(sql, this.idOf(task), number, author, createdAt, text);
  }

  /** The newest ones, or those that follow the first `after`. Oldest first. */
  commentsOn(
    { number, comments = 0 }: Task,
    most: number = comments,
    after: number = comments - most,
  ): TaskComment[] {
    if (comments === 0) return [];
    const sql = `SELECT author, created_at AS createdAt, text FROM task_comments
      WHERE task = ? AND number > ? ORDER BY number LIMIT ?`;
    return this.store.all<TaskComment>(sql, this.idOf(number), after, most);
  }

  private *readyWhere(condition: string): Generator<Task> {
    const sql = `${selectOf(INDEXED)} INDEXED BY tasks_by_state
      WHERE state = 'ready' AND id BETWEEN @lowest AND @highest AND (${condition})`;
    for (const row of this.store.eachList(sql, this.ids)) yield taskOf(row, INDEXED);
  }

  private numbersWhere(indexAndCondition: string, ...values: unknown[]): number[] {
    const sql = `SELECT id FROM tasks INDEXED BY ${indexAndCondition}
      AND id BETWEEN @lowest AND @highest ORDER BY id`;
    const rows = this.store.all<{ id: number }>(sql, ...values, this.ids);
    return rows.map(({ id }) => id - this.ids.lowest);
  }
}
