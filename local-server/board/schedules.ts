import { z } from "zod";
import { add } from "../../packages/base/core/board/planning.ts";
import { recurringTask } from "../../packages/base/protocol/operations/task-projects.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import type { Foundation } from "../base/foundation.ts";
import { Shelf } from "../store/shelf.ts";
import { type Board, THE_BUS } from "./board.ts";
import { occurrenceAfter } from "./timing.ts";

const schedule = z.object({
  project: z.string(),
  name: z.string(),
  cron: z.string(),
  timezone: z.string(),
  task: recurringTask,
  nextAt: z.number().nullable(),
});
export type Schedule = z.infer<typeof schedule>;

/** Recurring tasks. Occurrences that pass while no server runs make one task between them. */
export class Schedules {
  private readonly shelf: Shelf<Schedule>;
  private readonly alarm: Alarm;
  /** At a start, the clock may have been anywhere. */
  private lastReading = Number.POSITIVE_INFINITY;

  constructor(
    private readonly base: Foundation,
    private readonly board: Board,
  ) {
    this.shelf = new Shelf(base.store, "schedule", schedule);
    this.alarm = new Alarm(base.clock, () => this.addWhatIsDue());
    if (this.shelf.size > 0) this.alarm.within(0);
  }

  list(): Schedule[] {
    return this.shelf.values();
  }

  get(project: string, name: string): Schedule | undefined {
    return this.shelf.get(`${project} ${name}`);
  }

  put(given: Schedule): void {
    this.shelf.set(`${given.project} ${given.name}`, given);
    const now = this.base.clock.wall();
    this.lastReading = Math.max(this.lastReading, now);
    this.watch(given, now);
  }

  remove({ project, name }: Schedule): void {
    this.shelf.delete(`${project} ${name}`);
  }

  close(): void {
    this.alarm.stop();
  }

  /** Also one that has run out, since the clock may yet be set back. */
  private watch({ nextAt }: Schedule, now: number): void {
    this.alarm.within((nextAt ?? Number.MAX_SAFE_INTEGER) - now);
  }

  private addWhatIsDue(): void {
    const now = this.base.clock.wall();
    if (now < this.lastReading) this.bringForward(now);
    this.lastReading = now;
    for (const known of this.list()) {
      const project = this.board.projects.get(known.project);
      if (project && known.nextAt !== null && known.nextAt <= now) {
        this.board.decide(project, THE_BUS, (step) => add(step, known.task));
        this.put({ ...known, nextAt: occurrenceAfter(known, now) });
      } else this.watch(known, now);
    }
  }

  /** Undoes what a clock that ran ahead did to each schedule. The last occurrence is not repeated. */
  private bringForward(now: number): void {
    for (const known of this.list()) {
      const nextAt = occurrenceAfter(known, now);
      const isSooner = nextAt !== null && (known.nextAt === null || nextAt < known.nextAt);
      if (isSooner && occurrenceAfter(known, nextAt) !== known.nextAt) {
        this.put({ ...known, nextAt });
      }
    }
  }
}
