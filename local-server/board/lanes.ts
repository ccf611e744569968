import { PRIORITIES, type Task } from "../../packages/core/board/task.ts";
import type { Terms } from "../../packages/core/board/work.ts";
import type { Store } from "../store/store.ts";
import type { Project, Projects } from "./projects.ts";
import { projectIdOf, type TaskRecord, type TaskRows, taskIn } from "./rows.ts";

interface Lane {
  name: string;
  terms: Terms;
  /** No task in it ranks better than this. */
  bound: number;
}

/** By priority, then by age. Lower is better. */
function rankOf({ priority, number }: Task): number {
  return PRIORITIES.indexOf(priority) * 2 ** 32 + number;
}

/**
 * The tasks that can be leased. Those on the same terms share a lane, and a seeker looks only at
 * the head of each. So it never reads past tasks that are not for it, however many there are.
 */
export class Lanes {
  private readonly byProject = new Map<Project, Map<string, Lane>>();
  private readonly rows: TaskRows;

  constructor(store: Store, projects: Projects, rows: TaskRows) {
    this.rows = rows;
    const sql = "SELECT id, task FROM tasks WHERE lane > ? ORDER BY lane, priority, id LIMIT 1";
    for (let head = store.get<TaskRecord>(sql, ""); head; ) {
      const name = this.enter(projects.withId(projectIdOf(head.id)), taskIn(head));
      head = store.get<TaskRecord>(sql, name);
    }
  }

  /** Makes room for an actionable task, and names the lane that its row must have. */
  enter(project: Project, task: Task): string {
    const { assignee, group, requires, labels } = task;
    const plain = !assignee && !group && !requires && !labels;
    const name = plain
      ? project.key
      : JSON.stringify([project.key, assignee, group, requires, labels]);
    const lanes = this.of(project);
    const lane = lanes.get(name);
    if (lane) lane.bound = Math.min(lane.bound, rankOf(task));
    else
      lanes.set(name, { name, terms: { assignee, group, requires, labels }, bound: rankOf(task) });
    return name;
  }

  best(project: Project, suits: (terms: Terms) => boolean): Task | undefined {
    const lanes = this.of(project);
    const sql = "SELECT id, task FROM tasks WHERE lane = ? ORDER BY priority, id LIMIT 1";
    let found: Task | undefined;
    for (;;) {
      let promising: Lane | undefined;
      let toBeat = found ? rankOf(found) : Number.POSITIVE_INFINITY;
      for (const lane of lanes.values()) {
        if (lane.bound >= toBeat || !suits(lane.terms)) continue;
        promising = lane;
        toBeat = lane.bound;
      }
      if (!promising) return found;
      const head = this.rows.first(sql, promising.name);
      if (!head) lanes.delete(promising.name);
      else promising.bound = rankOf(head);
      if (head && (!found || promising.bound < rankOf(found))) found = head;
    }
  }

  private of(project: Project): Map<string, Lane> {
    const lanes = this.byProject.get(project) ?? new Map<string, Lane>();
    if (lanes.size === 0) this.byProject.set(project, lanes);
    return lanes;
  }
}
