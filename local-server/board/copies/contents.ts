import {
  type BoardChange,
  isClosed,
  isShared,
  TASK_STATES,
  type Task,
  type TaskComment,
} from "../../../packages/base/core/board/index.ts";
import {
  applyPatch,
  type KeyedTask,
  type LogContent,
} from "../../../packages/base/protocol/index.ts";
import type { Store } from "../../store/index.ts";
import type { Projects, StoredProject } from "../projects.ts";
import type { RowChange, TaskRows } from "../task-rows.ts";

// A whole project as pieces of a log, and back. Sharing, healing, copying and unsharing all use these.

/** A piece is read, sent or stored in one turn, so it is short. */
const PIECE_CHARS = 128 * 1024;
const ROWS_PER_READ = 500;

export const NO_CONTENT: LogContent = { tasks: [], patches: [], records: [], events: [] };

/** What a project and its threads are called where it is going. */
export interface Renaming {
  key: string;
  address(stored: string): string;
}

/** All of a project but its waits, in the order that the relay needs. It must not change meanwhile. */
export function* contentsOf(
  store: Store,
  project: StoredProject,
  to: Renaming,
): Generator<LogContent> {
  for (const records of inPieces(recordsOf(project, to))) yield { ...NO_CONTENT, records };
  for (const tasks of inPieces(tasksOf(store, project, to))) yield { ...NO_CONTENT, tasks };
  for (const records of inPieces(commentsOf(store, project, to))) yield { ...NO_CONTENT, records };
  for (const keys of uniqueKeysOf(store, project)) yield { ...NO_CONTENT, prunedKeys: keys };
}

/** Stores some pieces, but for their events. Returns the numbers of the tasks that they changed. */
export function applyContents(
  projects: Projects,
  project: StoredProject,
  pieces: LogContent[],
): number[] {
  const { source } = project;
  const changes = netChanges(source, pieces);
  for (const change of changes.values()) {
    source.write(change);
    if (!isShared(project.key)) project.index(change.after);
  }
  for (const { records, prunedKeys = [] } of pieces) {
    for (const change of records) {
      project.apply(change);
      projects.save(project, change);
    }
    for (const key of prunedKeys) source.addPrunedKey(key);
  }
  return [...changes.keys()];
}

/** By number. A task is often leased and finished within one page of the log, and is then written once. */
function netChanges(source: TaskRows, pieces: LogContent[]): Map<number, RowChange> {
  const changes = new Map<number, RowChange>();
  for (const { tasks, patches } of pieces) {
    for (const after of tasks)
      changes.set(after.number, { before: source.get(after.number), after });
    for (const patch of patches) {
      const earlier = changes.get(patch.number);
      const before = earlier ? earlier.before : source.get(patch.number);
      const latest = earlier?.after ?? before;
      if (latest) changes.set(patch.number, { before, after: applyPatch(latest, patch) });
    }
  }
  return changes;
}

export function* inPieces<Item>(items: Iterable<Item>): Generator<Item[]> {
  let [piece, chars]: [Item[], number] = [[], 0];
  for (const item of items) {
    piece.push(item);
    chars += JSON.stringify(item).length;
    if (chars < PIECE_CHARS) continue;
    yield piece;
    [piece, chars] = [[], 0];
  }
  if (piece.length > 0) yield piece;
}

function* recordsOf(project: StoredProject, { key, address }: Renaming): Generator<BoardChange> {
  yield { table: "project", value: { ...project.record, key, shared: isShared(key) } };
  for (const sprint of project.sprints.values()) {
    yield { table: "sprint", value: { ...sprint, project: key } };
  }
  for (const schedule of project.schedules.values()) {
    const { name, creator, task } = schedule;
    const value = { ...schedule, project: key, creator: creator && address(creator) };
    if (task.assignee) value.task = { ...task, assignee: address(task.assignee) };
    yield { table: "schedule", name, value };
  }
}

/** Open ones first, so that the relay knows which of the closed ones they need. */
function* tasksOf(store: Store, { source }: StoredProject, to: Renaming): Generator<Task> {
  const sql = `SELECT id FROM tasks INDEXED BY tasks_by_state
    WHERE state = ? AND id > ? AND id <= ? ORDER BY id LIMIT ${ROWS_PER_READ}`;
  const { lowest, highest } = source.ids;
  const rank = (state: Task["state"]): number => Number(isClosed({ state }));
  for (const state of TASK_STATES.toSorted((a, b) => rank(a) - rank(b))) {
    const pages = pagesOf<{ id: number }>((last) =>
      store.all(sql, state, last?.id ?? lowest, highest),
    );
    for (const page of pages) {
      for (const { id } of page) {
        const task = source.get(id - lowest);
        if (task) yield renamed(task, to);
      }
    }
  }
}

function renamed(stored: Task, { address }: Renaming): Task {
  const task = { ...stored };
  for (const field of ["creator", "assignee", "holder", "worker"] as const) {
    if (stored[field] !== undefined) task[field] = address(stored[field]);
  }
  task.pastFailures &&= task.pastFailures.map((one) => ({ ...one, worker: address(one.worker) }));
  return task;
}

function* commentsOf(
  store: Store,
  { source }: StoredProject,
  to: Renaming,
): Generator<BoardChange> {
  const sql = `SELECT task, number, author, created_at AS createdAt, text FROM task_comments
    WHERE (task, number) > (?, ?) AND task <= ? ORDER BY task, number LIMIT ${ROWS_PER_READ}`;
  const { lowest, highest } = source.ids;
  const pages = pagesOf<TaskComment & { task: number; number: number }>((last) =>
    store.all(sql, last?.task ?? lowest, last?.number ?? 0, highest),
  );
  for (const page of pages) {
    for (const { task, number, author, ...rest } of page) {
      const value = { author: author && to.address(author), ...rest };
      yield { table: "comment", task: task - lowest, number, value };
    }
  }
}

/** Those of pruned tasks. Any other travels in its task. */
function uniqueKeysOf(store: Store, { source }: StoredProject): Generator<KeyedTask[]> {
  const sql = `SELECT unique_key AS uniqueKey, number, last_state AS state, last_revision AS revision
    FROM task_unique_keys WHERE project = ? AND unique_key > ? AND last_state IS NOT NULL
    ORDER BY unique_key LIMIT ${ROWS_PER_READ}`;
  return pagesOf((last) => store.all(sql, source.projectId, last?.uniqueKey ?? ""));
}

/** No query stays open between pages, since other calls write meanwhile. */
function* pagesOf<Row>(readAfter: (last: Row | undefined) => Row[]): Generator<Row[]> {
  for (let page = readAfter(undefined); page.length > 0; page = readAfter(page.at(-1))) yield page;
}
