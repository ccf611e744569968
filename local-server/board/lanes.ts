import type { TaskChange } from "../../packages/core/board/step.ts";
import { isActionable, PRIORITIES, type Task } from "../../packages/core/board/task.ts";
import type { Terms } from "../../packages/core/board/work.ts";
import { idOf, idsOf, projectIdOf } from "./ids.ts";
import type { Project, Projects } from "./projects.ts";
import type { TaskRows } from "./rows.ts";
import { laneOf } from "./tables.ts";

const MOST_READ_AHEAD = 64;

interface Lane {
  name: string;
  terms: Terms;
  /** Lower is better. */
  priority: number;
  /** No task in it has a lower number. */
  from: number;
  /** Its oldest tasks, read ahead. The oldest is last. */
  ahead: Task[];
  /** How many to read next. It doubles for as long as all that were read are taken. */
  stride: number;
}

/** By priority, then by age. */
function inTurn(lane: Lane, other: Lane): number {
  return lane.priority - other.priority || lane.from - other.from;
}

/** Drops what was read ahead, if the task with this number is or belongs among it. */
function disturb(lane: Lane, number: number): void {
  if (number > (lane.ahead[0]?.number ?? lane.from)) return;
  lane.ahead = [];
  lane.stride = 1;
}

/**
 * The tasks that can be leased. Those of one priority and on the same terms stand in a lane, oldest
 * first, and a seeker looks only at the head of each. So it never reads past tasks that are not for
 * it, however many there are.
 */
export class Lanes {
  private readonly byProject = new Map<Project, Map<string, Lane>>();

  constructor(
    projects: Projects,
    private readonly rows: TaskRows,
  ) {
    const first = (
      where: string,
      ...values: unknown[]
    ): { place: string; id: number } | undefined =>
      rows.select<{ place: string; id: number }>(
        `SELECT place, id FROM task_places WHERE ${where} ORDER BY place, id LIMIT 1`,
        ...values,
      )[0];
    for (let head = first("true"); head; ) {
      const [project, task] = [projects.withId(projectIdOf(head.id)), rows.get(head.id)];
      if (task && isActionable(task)) this.enter(project, task);
      const inLaterProject = first("place = ? AND id > ?", head.place, idsOf(project)[1]);
      head = inLaterProject ?? first("place > ?", head.place);
    }
  }

  /** Hears of every change to a task. */
  follow(project: Project, { before, after }: TaskChange): void {
    if (before && isActionable(before)) this.leave(project, before);
    if (isActionable(after)) this.enter(project, after);
  }

  /** Those of one project, or of all. Some may be empty. */
  names(project: Project | undefined): string[] {
    const all = project ? [this.of(project)] : [...this.byProject.values()];
    return all.flatMap((lanes) => [...lanes.keys()]);
  }

  /** Takes a task out of its lane, for a caller who will lease it. */
  takeBest(project: Project, suits: (terms: Terms) => boolean): Task | undefined {
    let best: Lane | undefined;
    // A lane's head may be later than its `from` says, but never earlier.
    for (const lane of [...this.of(project).values()].sort(inTurn)) {
      if (best && inTurn(best, lane) < 0) break;
      if (!suits(lane.terms) || !this.findHead(project, lane)) continue;
      if (!best || inTurn(lane, best) < 0) best = lane;
    }
    const head = best?.ahead.pop();
    if (!best || !head) return undefined;
    best.from++;
    return this.rows.keepAtHand(idOf(project, head.number), head);
  }

  /** Moves a lane's `from` up to its oldest task. A lane that has none is dropped. */
  private findHead(project: Project, lane: Lane): boolean {
    if (lane.ahead.length === 0) {
      lane.ahead = this.rows.readLane(project, lane.name, lane.from, lane.stride).reverse();
      lane.stride = Math.min(2 * lane.stride, MOST_READ_AHEAD);
    }
    const head = lane.ahead.at(-1);
    if (head) lane.from = head.number;
    else this.of(project).delete(lane.name);
    return head !== undefined;
  }

  private enter(project: Project, task: Task): void {
    const [name, lanes] = [laneOf(task), this.of(project)];
    const lane = lanes.get(name);
    if (lane) {
      disturb(lane, task.number);
      lane.from = Math.min(lane.from, task.number);
    } else {
      const { assignee, group, requires, labels, number: from } = task;
      const terms = { assignee, group, requires, labels };
      const priority = PRIORITIES.indexOf(task.priority);
      lanes.set(name, { name, terms, priority, from, ahead: [], stride: 1 });
    }
  }

  private leave(project: Project, task: Task): void {
    const lane = this.of(project).get(laneOf(task));
    if (lane && task.number >= lane.from) disturb(lane, task.number);
  }

  private of(project: Project): Map<string, Lane> {
    const lanes = this.byProject.get(project) ?? new Map<string, Lane>();
    if (lanes.size === 0) this.byProject.set(project, lanes);
    return lanes;
  }
}
