import * as z from "zod";
import { facetsOf, toIndex } from "../../packages/base/core/board/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { Table } from "../store/index.ts";
import type { Projects, StoredProject } from "./projects.ts";

const IDS_PER_BATCH = 256;
const PAGES_PER_MERGE = 32;
const SLICE_MS = 15;
/** Indexing begins once no task has changed for this long, or when a search needs it. */
const QUIET_MS = 2_000;

/** Every task has this facet, so that a query of exclusions alone has something to exclude from. */
export const ANY_FACET = "is:any";

/** A facet as one token, whatever characters it has. */
export function facetToken(facet: string): string {
  return Buffer.from(facet).toString("hex");
}

/** No task of the project above this number is in the index yet. */
const mark = z.object({ project: z.string(), indexedTo: z.int() });

/** How far indexing is to go: a batch of changed tasks, and a number in each project. */
interface Goal {
  batch: number;
  numbers: Map<StoredProject, number>;
}

/**
 * Keeps the full-text index, off the path of writes. Tasks above their project's mark are still to
 * be indexed anyway. Changes to the others are listed in `tasks_to_index`, in one row a commit.
 */
export class SearchIndex {
  private readonly marks: Table<z.infer<typeof mark>>;
  private changed: number[] = [];
  private lastChangeAt = Number.NEGATIVE_INFINITY;
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly projects: Projects,
  ) {
    this.marks = new Table(base.store, "task_index_marks", mark, ["project"]);
    this.alarm = new Alarm(base.clock, () => this.indexIfQuiet());
    projects.changed.on(({ key }) => {
      this.marks.delete(key);
      this.start();
    });
  }

  start(): void {
    this.alarm.within(QUIET_MS);
  }

  noteChanged(project: StoredProject, numbers: Iterable<number>): void {
    const indexedTo = this.markOf(project);
    for (const number of numbers) {
      if (number <= indexedTo) this.changed.push(project.source.idOf(number));
    }
    this.base.store.beforeCommit(this.listChanged);
  }

  /** Resolves once all that was written before the call can be found. Other work runs meanwhile. */
  async catchUp(): Promise<void> {
    if (this.changed.length > 0) this.listChanged();
    const goal = this.goal();
    while (this.indexSlice(goal)) await this.base.store.durable();
  }

  remove(ids: number[]): void {
    const sql = "DELETE FROM task_text WHERE rowid IN (SELECT value FROM json_each(?))";
    this.base.store.run(sql, JSON.stringify(ids));
  }

  /** FTS5 frees the words of deleted rows only as it merges its segments. Yields between merges. */
  *compact(): Generator<number, void> {
    const { store } = this.base;
    const changes = (): number => store.get<{ n: number }>("SELECT total_changes() AS n")?.n ?? 0;
    // A negative count begins a merge of all segments, and a positive one goes on with it.
    for (let pages = -PAGES_PER_MERGE; ; pages = PAGES_PER_MERGE) {
      const before = changes();
      store.run(`INSERT INTO task_text (task_text, rank) VALUES ('merge', ${pages})`);
      // The command itself counts as one change.
      if (changes() - before < 2) return;
      yield 0;
    }
  }

  close(): void {
    this.alarm.stop();
  }

  private readonly listChanged = (): void => {
    const { store, clock } = this.base;
    const ids = this.changed.splice(0);
    for (let at = 0; at < ids.length; at += IDS_PER_BATCH) {
      const batch = JSON.stringify(ids.slice(at, at + IDS_PER_BATCH));
      store.run("INSERT INTO tasks_to_index (ids) VALUES (?)", batch);
    }
    this.lastChangeAt = clock.steady();
    this.alarm.within(QUIET_MS);
  };

  private markOf({ key }: StoredProject): number {
    return this.marks.get(key)?.indexedTo ?? 0;
  }

  private goal(): Goal {
    const sql = "SELECT max(batch) AS last FROM tasks_to_index";
    return {
      batch: this.base.store.get<{ last: number | null }>(sql)?.last ?? 0,
      numbers: new Map(this.projects.all.map((project) => [project, project.record.lastNumber])),
    };
  }

  private indexIfQuiet(): void {
    const leftMs = this.lastChangeAt + QUIET_MS - this.base.clock.steady();
    if (leftMs > 0 || this.indexSlice(this.goal())) this.alarm.within(leftMs);
  }

  /** False once nothing is left within `goal`. */
  private indexSlice(goal: Goal): boolean {
    const { clock } = this.base;
    for (const until = clock.steady() + SLICE_MS; clock.steady() < until; ) {
      const ids = this.takeChanged(goal) ?? this.takeNew(goal);
      if (!ids) return false;
      this.index(ids);
    }
    return true;
  }

  private takeChanged({ batch }: Goal): number[] | undefined {
    const { store } = this.base;
    const sql = "SELECT batch, ids FROM tasks_to_index WHERE batch <= ? ORDER BY batch LIMIT 1";
    const ids = new Set<number>();
    while (ids.size < IDS_PER_BATCH) {
      const row = store.get<{ batch: number; ids: string }>(sql, batch);
      if (!row) break;
      for (const id of JSON.parse(row.ids)) ids.add(id);
      store.run("DELETE FROM tasks_to_index WHERE batch = ?", row.batch);
    }
    return ids.size === 0 ? undefined : [...ids].sort((a, b) => a - b);
  }

  private takeNew({ numbers }: Goal): number[] | undefined {
    for (const [project, last] of numbers) {
      const [{ key, source }, from] = [project, this.markOf(project)];
      if (from >= last || !project.isListed) continue;
      // A restore leaves a long gap in the numbers.
      const sql = `SELECT id, number FROM tasks WHERE id > ? AND id <= ? ORDER BY id LIMIT ${IDS_PER_BATCH}`;
      const range = [source.idOf(from), source.idOf(last)];
      const rows = this.base.store.all<{ id: number; number: number }>(sql, ...range);
      this.marks.set({ project: key, indexedTo: rows.at(-1)?.number ?? last });
      return rows.map(({ id }) => id);
    }
    return undefined;
  }

  /** One statement, in rising order of id: otherwise FTS5 writes a segment for each row. */
  private index(ids: number[]): void {
    const { store } = this.base;
    const documents = ids.flatMap((id) => {
      const found = this.projects.find(id);
      if (!found) return [];
      const { project, task } = found;
      const comments = project.source.commentsOn(task).map(({ text }) => text);
      const body = [task.description, ...(task.acceptance ?? []), task.evidence, ...comments];
      const facets = [ANY_FACET, ...facetsOf(task)].map(facetToken).join(" ");
      return [[id, toIndex(task.title), toIndex(body.filter(Boolean).join("\n")), facets]];
    });
    store.run(
      `REPLACE INTO task_text (rowid, title, body, facets)
       SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?)`,
      JSON.stringify(documents),
    );
  }
}
