import type { TaskChange } from "../../packages/core/board/step.ts";
import { isActionable, type Task } from "../../packages/core/board/task.ts";
import type { Terms } from "../../packages/core/board/work.ts";
import type { Project, Projects } from "./projects.ts";
import { idOf, projectIdOf, rankOf, type TaskRecord, type TaskRows, taskIn } from "./rows.ts";

const MOST_READ_AHEAD = 64;

interface Lane {
  name: string;
  terms: Terms;
  /** No task in it ranks better than this. */
  bound: number;
  /** Its best tasks, read ahead. The best is last. */
  ahead: Task[];
  /** How many to read next. It doubles for as long as all that were read are taken. */
  stride: number;
}

function nameOf(project: Project, { assignee, group, requires, labels }: Terms): string {
  const plain = !assignee && !group && !requires && !labels;
  return plain ? project.key : JSON.stringify([project.key, assignee, group, requires, labels]);
}

/** Drops what was read ahead, if a task of this rank is or belongs among it. */
function disturb(lane: Lane, rank: number): void {
  const [worst] = lane.ahead;
  if (rank > (worst ? rankOf(worst) : lane.bound)) return;
  lane.ahead = [];
  lane.stride = 1;
}

/**
 * The tasks that can be leased. Those on the same terms share a lane, and a seeker looks only at
 * the head of each. So it never reads past tasks that are not for it, however many there are.
 */
export class Lanes {
  private readonly byProject = new Map<Project, Map<string, Lane>>();

  constructor(
    projects: Projects,
    private readonly rows: TaskRows,
  ) {
    const sql = "SELECT id, task FROM tasks WHERE lane > ? ORDER BY lane, rank LIMIT 1";
    for (let [head] = rows.select<TaskRecord>(sql, ""); head; ) {
      const name = this.enter(projects.withId(projectIdOf(head.id)), taskIn(head));
      [head] = rows.select<TaskRecord>(sql, name);
    }
  }

  /** Hears of every change to a task, and names the lane that its row must have. */
  follow(project: Project, { before, after }: TaskChange): string | null {
    if (before && isActionable(before)) this.leave(project, before);
    return isActionable(after) ? this.enter(project, after) : null;
  }

  best(project: Project, suits: (terms: Terms) => boolean): Task | undefined {
    const lanes = this.of(project);
    let found: Task | undefined;
    for (;;) {
      let promising: Lane | undefined;
      let toBeat = found ? rankOf(found) : Number.POSITIVE_INFINITY;
      for (const lane of lanes.values()) {
        if (lane.bound >= toBeat || !suits(lane.terms)) continue;
        promising = lane;
        toBeat = lane.bound;
      }
      if (!promising) return found && this.rows.keepAtHand(idOf(project, found.number), found);
      const head = this.headOf(promising);
      if (!head) lanes.delete(promising.name);
      else promising.bound = rankOf(head);
      if (head && (!found || promising.bound < rankOf(found))) found = head;
    }
  }

  private headOf(lane: Lane): Task | undefined {
    if (lane.ahead.length === 0) {
      lane.ahead = this.rows.headOf(lane.name, lane.bound, lane.stride).reverse();
      lane.stride = Math.min(2 * lane.stride, MOST_READ_AHEAD);
    }
    return lane.ahead.at(-1);
  }

  private enter(project: Project, task: Task): string {
    const [name, bound, lanes] = [nameOf(project, task), rankOf(task), this.of(project)];
    const lane = lanes.get(name);
    if (lane) {
      disturb(lane, bound);
      lane.bound = Math.min(lane.bound, bound);
    } else {
      const { assignee, group, requires, labels } = task;
      const terms = { assignee, group, requires, labels };
      lanes.set(name, { name, terms, bound, ahead: [], stride: 1 });
    }
    return name;
  }

  private leave(project: Project, task: Task): void {
    const lane = this.of(project).get(nameOf(project, task));
    if (!lane) return;
    if (lane.ahead.at(-1)?.number !== task.number) return disturb(lane, rankOf(task));
    lane.ahead.pop();
    lane.bound = rankOf(task) + 1;
  }

  private of(project: Project): Map<string, Lane> {
    const lanes = this.byProject.get(project) ?? new Map<string, Lane>();
    if (lanes.size === 0) this.byProject.set(project, lanes);
    return lanes;
  }
}
