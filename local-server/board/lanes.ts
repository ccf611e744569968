import type { TaskChange } from "../../packages/base/core/board/step.ts";
import { isActionable, PRIORITIES, type Task } from "../../packages/base/core/board/task.ts";
import type { Terms } from "../../packages/base/core/board/work.ts";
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

/** One project's lanes. They are kept sorted, because each task may have a lane of its own. */
class ProjectLanes {
  readonly byName = new Map<string, Lane>();
  /** By priority, then by age. */
  readonly inTurn: Lane[] = [];

  add(lane: Lane): void {
    this.byName.set(lane.name, lane);
    this.inTurn.splice(this.placeFor(lane), 0, lane);
  }

  delete(lane: Lane): void {
    this.byName.delete(lane.name);
    this.inTurn.splice(this.inTurn.indexOf(lane, this.placeFor(lane)), 1);
  }

  move(lane: Lane, from: number): void {
    const { inTurn } = this;
    const at = inTurn.indexOf(lane, this.placeFor(lane));
    const to = this.placeFor({ priority: lane.priority, from });
    lane.from = from;
    if (to === at || to === at + 1) return;
    inTurn.splice(at, 1);
    inTurn.splice(to > at ? to - 1 : to, 0, lane);
  }

  /** How many lanes come before this one. */
  private placeFor({ priority, from }: Pick<Lane, "priority" | "from">): number {
    let [low, high] = [0, this.inTurn.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const other = this.inTurn[middle];
      if (other && (other.priority - priority || other.from - from) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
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
  private readonly byProject = new Map<Project, ProjectLanes>();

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
    return all.flatMap((lanes) => [...lanes.byName.keys()]);
  }

  /** Takes a task out of its lane, for a caller who will lease it. */
  takeBest(project: Project, suits: (terms: Terms) => boolean): Task | undefined {
    const lanes = this.of(project);
    for (let at = 0, lane = lanes.inTurn[at]; lane; lane = lanes.inTurn[at]) {
      if (!suits(lane.terms)) {
        at++;
        continue;
      }
      const head = this.headOf(project, lane);
      if (!head) lanes.delete(lane);
      // A lane's head may be later than its `from` says, and then another lane may come first.
      else if (head.number > lane.from) lanes.move(lane, head.number);
      else {
        lane.ahead.pop();
        lanes.move(lane, head.number + 1);
        return this.rows.keepAtHand(idOf(project, head.number), head);
      }
    }
    return undefined;
  }

  private headOf(project: Project, lane: Lane): Task | undefined {
    if (lane.ahead.length === 0) {
      lane.ahead = this.rows.readLane(project, lane.name, lane.from, lane.stride).reverse();
      lane.stride = Math.min(2 * lane.stride, MOST_READ_AHEAD);
    }
    return lane.ahead.at(-1);
  }

  private enter(project: Project, task: Task): void {
    const [name, lanes] = [laneOf(task), this.of(project)];
    const lane = lanes.byName.get(name);
    if (lane) {
      disturb(lane, task.number);
      if (task.number < lane.from) lanes.move(lane, task.number);
    } else {
      const { assignee, group, requires, labels, number: from } = task;
      const terms = { assignee, group, requires, labels };
      const priority = PRIORITIES.indexOf(task.priority);
      lanes.add({ name, terms, priority, from, ahead: [], stride: 1 });
    }
  }

  private leave(project: Project, task: Task): void {
    const lane = this.of(project).byName.get(laneOf(task));
    if (lane && task.number >= lane.from) disturb(lane, task.number);
  }

  private of(project: Project): ProjectLanes {
    const lanes = this.byProject.get(project) ?? new ProjectLanes();
    if (lanes.inTurn.length === 0) this.byProject.set(project, lanes);
    return lanes;
  }
}
