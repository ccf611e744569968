import * as z from "zod";
import { Alarm } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { Table } from "../store/index.ts";
import { idsOf } from "./task-rows.ts";

const ROWS_PER_TURN = 250;

/**
 * The rows of tasks whose project is not listed: those of a draft, and of a project that was removed.
 * They are deleted in short turns, a draft's too if its server ends before it is installed.
 */
export class UnlistedRows {
  private readonly projects: Table<{ id: number }>;
  private readonly drafts = new Set<number>();
  private readonly alarm: Alarm;

  constructor(private readonly base: Foundation) {
    const row = z.object({ id: z.int() });
    this.projects = new Table(base.store, "unlisted_projects", row, ["id"]);
    this.alarm = new Alarm(base.clock, () => this.sweep());
    if (this.projects.size > 0) this.alarm.within(0);
  }

  /** An id for a draft, which no row has. */
  reserveAbove(listed: number): number {
    const id = Math.max(listed, ...this.projects.values().map((one) => one.id)) + 1;
    this.projects.set({ id });
    this.drafts.add(id);
    return id;
  }

  keep(id: number): void {
    this.drafts.delete(id);
    this.projects.delete(id);
  }

  discard(id: number): void {
    this.drafts.delete(id);
    this.projects.set({ id });
    this.alarm.within(0);
  }

  close(): void {
    this.alarm.stop();
  }

  private sweep(): void {
    const project = this.projects.values().find(({ id }) => !this.drafts.has(id));
    if (!project) return;
    if (!this.deleteTasks(project.id) && !this.deleteKeys(project.id)) {
      this.projects.delete(project.id);
    }
    this.base.store.afterCommit(() => this.alarm.within(0));
  }

  /** False if there were none. */
  private deleteTasks(project: number): boolean {
    const { store } = this.base;
    const { lowest, highest } = idsOf(project);
    const sql = `SELECT max(id) AS last FROM
      (SELECT id FROM tasks WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ${ROWS_PER_TURN})`;
    const last = store.get<{ last: number | null }>(sql, lowest, highest)?.last;
    const range = "BETWEEN CAST(? AS INTEGER) AND CAST(? AS INTEGER)";
    store.run(`DELETE FROM tasks WHERE id ${range}`, lowest, last ?? highest);
    store.run(`DELETE FROM task_comments WHERE task ${range}`, lowest, last ?? highest);
    store.run(`DELETE FROM task_text WHERE rowid ${range}`, lowest, last ?? highest);
    return typeof last === "number";
  }

  private deleteKeys(project: number): boolean {
    const sql = `DELETE FROM task_unique_keys WHERE project = @project AND unique_key IN
      (SELECT unique_key FROM task_unique_keys WHERE project = @project LIMIT ${ROWS_PER_TURN})
      RETURNING number`;
    return this.base.store.change(sql, { project }).length > 0;
  }
}
