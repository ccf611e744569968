import { Cron } from "croner";
import { z } from "zod";
import { add } from "../../packages/core/board/planning.ts";
import { BusError, messageOf } from "../../packages/core/errors.ts";
import { excerpt } from "../../packages/core/text.ts";
import { recurringTask } from "../../packages/protocol/operations/task-projects.ts";
import { Alarm } from "../../packages/system/alarm.ts";
import type { Foundation } from "../changes.ts";
import { Shelf } from "../store/shelf.ts";
import { type Board, THE_BUS } from "./board.ts";

const schedule = z.object({
  project: z.string(),
  name: z.string(),
  cron: z.string(),
  timezone: z.string(),
  task: recurringTask,
  nextAt: z.number().nullable(),
});
export type Schedule = z.infer<typeof schedule>;

type Timing = Pick<Schedule, "cron" | "timezone">;

function occurrenceAfter({ cron, timezone }: Timing, now: number): number | null {
  return new Cron(cron, { timezone }).nextRun(new Date(now))?.getTime() ?? null;
}

/** The first occurrence of a timing as it was typed. */
export function firstOccurrence(timing: Timing, now: number): number {
  let why = "it never comes";
  try {
    const first = occurrenceAfter(timing, now);
    if (first !== null) return first;
  } catch (error) {
    why = messageOf(error).slice(0, 200);
  }
  const typed = `--cron ${excerpt(timing.cron)} in ${excerpt(timing.timezone)}`;
  throw new BusError("invalid", `${typed} is not a schedule, such as '0 3 * * *' in UTC: ${why}`);
}

/** Recurring tasks. Occurrences that pass while no server runs make one task between them. */
export class Schedules {
  private readonly shelf: Shelf<Schedule>;
  private readonly alarm: Alarm;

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
    if (given.nextAt !== null) this.alarm.within(given.nextAt - this.base.clock.wall());
  }

  remove({ project, name }: Schedule): void {
    this.shelf.delete(`${project} ${name}`);
  }

  close(): void {
    this.alarm.stop();
  }

  private addWhatIsDue(): void {
    const now = this.base.clock.wall();
    for (const known of this.list()) {
      const project = this.board.projects.get(known.project);
      if (!project || known.nextAt === null) continue;
      if (known.nextAt > now) {
        this.alarm.within(known.nextAt - now);
        continue;
      }
      this.board.decide(project, THE_BUS, (step) => add(step, known.task));
      this.put({ ...known, nextAt: occurrenceAfter(known, now) });
    }
  }
}
