import {
  isActionable,
  type Priority,
  type Task,
  type TaskKind,
  type TaskState,
} from "../../packages/base/core/board/task.ts";
import type { Store } from "../store/store.ts";

/** A change to a task that the tables lack. `stored` is what they have, if anything. */
export interface Unwritten {
  stored: Task | undefined;
  task: Task;
}

/** The fields that every task has go without their names. */
type Packed = [
  number,
  number,
  TaskState,
  TaskKind,
  Priority,
  string,
  number,
  number,
  Partial<Task>,
];

function pack(task: Task): Packed {
  const { number, revision, state, kind, priority, title, createdAt, updatedAt, ...rest } = task;
  return [number, revision, state, kind, priority, title, createdAt, updatedAt - createdAt, rest];
}

function unpack([
  number,
  revision,
  state,
  kind,
  priority,
  title,
  createdAt,
  ageMs,
  rest,
]: Packed): Task {
  const updatedAt = createdAt + ageMs;
  return Object.assign(
    { number, revision, state, kind, priority, title, createdAt, updatedAt },
    rest,
  );
}

/** What finishing a task changes. That is stored apart, so the rest of it is not written again. */
type Outcome = [
  revision: number,
  ageMs: number,
  ending: Pick<Task, "worker" | "result" | "evidence" | "reason">,
];
const ENDING = { worker: undefined, result: undefined, evidence: undefined, reason: undefined };
const FINISHED = { state: "done", holder: undefined, request: undefined, ...ENDING } as const;
const IN_OUTCOME = new Set(["revision", "updatedAt", ...Object.keys(FINISHED)]);

function outcomeOf(task: Task): Outcome {
  const { revision, createdAt, updatedAt, worker, result, evidence, reason } = task;
  return [revision, updatedAt - createdAt, { worker, result, evidence, reason }];
}

function withOutcome(task: Task, [revision, ageMs, ending]: Outcome): Task {
  return Object.assign(task, FINISHED, ending, { revision, updatedAt: task.createdAt + ageMs });
}

/** A rule copies every field of a task, so `task` has all that `stored` has. */
function differsBeyondOutcome(stored: Task, task: Task): boolean {
  let field: keyof Task;
  for (field in task) if (task[field] !== stored[field] && !IN_OUTCOME.has(field)) return true;
  return false;
}

/** Tasks of one priority, on the same terms, share a lane. */
export function laneOf({ priority, assignee, group, requires, labels }: Task): string {
  const plain = !assignee && !group && !requires && !labels;
  return plain ? priority : JSON.stringify([priority, assignee, group, requires, labels]);
}

/** Its lane while it can be leased, nothing once it is done, and otherwise its state. */
function placeOf(task: Task): string | undefined {
  if (isActionable(task)) return laneOf(task);
  return task.state === "done" ? undefined : task.state;
}

/** Tasks mostly leave a place in the order of their ids, and those in a row take one statement. */
interface Run {
  place: string;
  first: number;
  last: number;
}

function extend(runs: Run[], place: string, id: number): void {
  const run = runs.at(-1);
  if (run?.place === place && run.last + 1 === id) run.last = id;
  else runs.push({ place, first: id, last: id });
}

type Write = (values: unknown[]) => void;

/** Tasks as SQLite has them. Only this writes the JSON that it reads. */
export class TaskTables {
  private readonly putRows: Write;
  private readonly putOutcomes: Write;
  private readonly enterPlaces: Write;

  constructor(private readonly store: Store) {
    // OR FAIL spares SQLite a journal of the statement. A failure undoes the whole transaction.
    this.putRows = store.forManyRows(
      5,
      (rows) => `INSERT OR FAIL INTO tasks VALUES ${rows} ON CONFLICT DO UPDATE SET
        start_at = excluded.start_at, parent = excluded.parent, sprint = excluded.sprint, task = excluded.task`,
    );
    this.putOutcomes = store.forManyRows(
      2,
      (rows) => `INSERT OR FAIL INTO task_outcomes VALUES ${rows}
        ON CONFLICT DO UPDATE SET outcome = excluded.outcome`,
    );
    this.enterPlaces = store.forManyRows(
      2,
      (rows) => `INSERT OR FAIL INTO task_places VALUES ${rows}`,
    );
  }

  read(id: number): Task | undefined {
    const sql = "SELECT task, outcome FROM tasks LEFT JOIN task_outcomes USING (id) WHERE id = ?";
    const row = this.store.get<{ task: string; outcome: string | null }>(sql, id);
    if (!row) return undefined;
    const task = unpack(JSON.parse(row.task));
    return row.outcome === null ? task : withOutcome(task, JSON.parse(row.outcome));
  }

  /** The oldest tasks of a lane that lie between two ids. */
  readLane(lane: string, lowest: number, highest: number, most: number): Task[] {
    // One text is quicker to fetch, and to parse, than a row for each.
    const sql = `SELECT '[' || group_concat(task) || ']' AS tasks FROM (
      SELECT id FROM task_places WHERE place = ? AND id BETWEEN ? AND ? ORDER BY id LIMIT ?
    ) CROSS JOIN tasks USING (id)`;
    const read = this.store.get<{ tasks: string | null }>(sql, lane, lowest, highest, most);
    const tasks: Packed[] = JSON.parse(read?.tasks ?? "[]");
    return tasks.map(unpack).sort((a, b) => a.number - b.number);
  }

  remove(id: number, task: Task): void {
    const { store } = this;
    const place = placeOf(task);
    store.run("DELETE FROM tasks WHERE id = ?", id);
    if (place === undefined) store.run("DELETE FROM task_outcomes WHERE id = ?", id);
    else store.run("DELETE FROM task_places WHERE place = ? AND id = ?", place, id);
    if (task.comments) store.run("DELETE FROM task_comments WHERE task = ?", id);
  }

  write(changes: Iterable<[number, Unwritten]>): void {
    const rows: unknown[] = [];
    const outcomes: unknown[] = [];
    const entering: unknown[] = [];
    const leaving: Run[] = [];
    for (const [id, { stored, task }] of changes) {
      const [from, to] = [stored && placeOf(stored), placeOf(task)];
      if (from !== to && from !== undefined) extend(leaving, from, id);
      if (from !== to && to !== undefined) entering.push(to, id);
      if (task.state === "done") {
        outcomes.push(id, JSON.stringify(outcomeOf(task)));
        if (stored && !differsBeyondOutcome(stored, task)) continue;
      } else if (stored?.state === "done") {
        this.store.run("DELETE FROM task_outcomes WHERE id = ?", id);
      }
      const { number, startAt = null, sprint = null } = task;
      const parent = task.parent === undefined ? null : id - number + task.parent;
      rows.push(id, startAt, parent, sprint, JSON.stringify(pack(task)));
    }
    this.putRows(rows);
    this.putOutcomes(outcomes);
    for (const { place, first, last } of leaving) {
      this.store.run(
        "DELETE FROM task_places WHERE place = ? AND id BETWEEN ? AND ?",
        place,
        first,
        last,
      );
    }
    this.enterPlaces(entering);
  }
}
