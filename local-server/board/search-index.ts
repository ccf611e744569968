import { facetsOf } from "../../packages/core/board/facets.ts";
import { withoutMarks } from "../../packages/core/board/relevance.ts";
import { Alarm } from "../../packages/system/alarm.ts";
import type { Foundation } from "../changes.ts";
import { commentsOn } from "./comments.ts";
import type { TaskRows } from "./rows.ts";

const IDS_PER_BATCH = 256;
const SLICE_MS = 15;
/** Indexing begins once no task has changed for this long, or when a search needs it. */
const QUIET_MS = 2_000;

/** Every task has this facet, so that a query of exclusions alone has something to exclude from. */
export const ANY_FACET = "is:any";

/** A facet as one token, whatever characters it has. */
export function facetToken(facet: string): string {
  return Buffer.from(facet).toString("hex");
}

/** Each id less the one before it. Ids are long, and those that change together lie close. */
function stepsBetween(ids: Float64Array): number[] {
  const steps: number[] = [];
  let last = 0;
  for (const id of ids) {
    steps.push(id - last);
    last = id;
  }
  return steps;
}

/** Keeps the full-text index. A write only notes which tasks it changed, in one row a commit. */
export class SearchIndex {
  private owed: number[] = [];
  private lastChangeAt = Number.NEGATIVE_INFINITY;
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly rows: TaskRows,
  ) {
    this.alarm = new Alarm(base.clock, () => this.indexIfQuiet());
    if (this.lastBatch() > 0) this.alarm.within(QUIET_MS);
  }

  owe(id: number): void {
    if (this.owed.push(id) === 1) this.base.store.beforeCommit(this.noteOwed);
  }

  /** Resolves once all that was written before the call can be found. Other work runs meanwhile. */
  async catchUp(): Promise<void> {
    if (this.owed.length > 0) this.noteOwed();
    const upTo = this.lastBatch();
    while (this.indexSlice(upTo)) await this.base.store.durable();
  }

  close(): void {
    this.alarm.stop();
  }

  private readonly noteOwed = (): void => {
    const { store, clock } = this.base;
    const ids = Float64Array.from(this.owed).sort();
    this.owed = [];
    for (let at = 0; at < ids.length; at += IDS_PER_BATCH) {
      const steps = stepsBetween(ids.subarray(at, at + IDS_PER_BATCH));
      store.run("INSERT INTO tasks_to_index (id_steps) VALUES (?)", JSON.stringify(steps));
    }
    this.lastChangeAt = clock.steady();
    this.alarm.within(QUIET_MS);
  };

  private lastBatch(): number {
    const sql = "SELECT max(batch) AS last FROM tasks_to_index";
    return this.base.store.get<{ last: number | null }>(sql)?.last ?? 0;
  }

  private indexIfQuiet(): void {
    const leftMs = this.lastChangeAt + QUIET_MS - this.base.clock.steady();
    if (leftMs > 0 || this.indexSlice(Number.MAX_SAFE_INTEGER)) this.alarm.within(leftMs);
  }

  /** False once no batch up to `upTo` is left. */
  private indexSlice(upTo: number): boolean {
    const { store, clock } = this.base;
    const sql =
      "SELECT batch, id_steps FROM tasks_to_index WHERE batch <= ? ORDER BY batch LIMIT 1";
    for (const until = clock.steady() + SLICE_MS; clock.steady() < until; ) {
      const ids = new Set<number>();
      while (ids.size < IDS_PER_BATCH) {
        const row = store.get<{ batch: number; id_steps: string }>(sql, upTo);
        if (!row) break;
        let id = 0;
        for (const step of JSON.parse(row.id_steps)) {
          id += step;
          ids.add(id);
        }
        store.run("DELETE FROM tasks_to_index WHERE batch = ?", row.batch);
      }
      if (ids.size === 0) return false;
      this.index([...ids].sort((a, b) => a - b));
    }
    return true;
  }

  /** One statement, in rising order of id: otherwise FTS5 writes a segment for each row. */
  private index(ids: number[]): void {
    const { store } = this.base;
    const documents = ids.flatMap((id) => {
      const task = this.rows.get(id);
      if (!task) return [];
      const comments = commentsOn(store, id, task, task.comments ?? 0).map(({ text }) => text);
      const body = [task.description, ...(task.acceptance ?? []), task.evidence, ...comments];
      const facets = [ANY_FACET, ...facetsOf(task)].map(facetToken).join(" ");
      return [
        [id, withoutMarks(task.title), withoutMarks(body.filter(Boolean).join("\n")), facets],
      ];
    });
    store.run(
      `REPLACE INTO task_text (rowid, title, body, facets)
       SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?)`,
      JSON.stringify(documents),
    );
  }
}
