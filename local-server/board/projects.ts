import { z } from "zod";
import {
  type Actor,
  type BoardChange,
  Project,
  type ProjectName,
  type ProjectRecord,
  projectRecord,
  readTaskName,
  type Schedule,
  type Sprint,
  scheduleRecord,
  sprintRecord,
  type Task,
  type TaskWait,
  taskNamedBy,
  waitRecord,
} from "../../packages/base/core/board/index.ts";
import { assert, BusError, formatAddress } from "../../packages/base/core/index.ts";
import { recurringTask } from "../../packages/base/protocol/index.ts";
import { type Store, Table } from "../store/index.ts";
import { splitId, TaskRows } from "./task-rows.ts";

export type StoredProject = Project<TaskRows>;

export interface FoundTask {
  project: StoredProject;
  task: Task;
}

const projectRow = projectRecord.extend({ id: z.int() });
const scheduleRow = scheduleRecord.extend({ task: recurringTask });

/** Where numbering stood after the last restore, also for projects that the backup did not have. */
const SKIPPED_TO = "tasks skipped to";
export const lastNumbers = z.record(z.string(), z.int());
type LastNumbers = z.infer<typeof lastNumbers>;

/** The highest task number that is used under each key, whether or not its project exists. */
export function readLastNumbers(store: Store): LastNumbers {
  const sql = "SELECT key, last_number AS last FROM projects";
  const live = store.all<{ key: string; last: number }>(sql).map(({ key, last }) => [key, last]);
  return { ...store.readMeta(SKIPPED_TO, lastNumbers), ...Object.fromEntries(live) };
}

/** The projects of this server, and the tables of their records. No project is ever removed. */
export class Projects {
  /** The one at index 0 has the id 1. */
  readonly all: StoredProject[] = [];
  private readonly byKey = new Map<string, StoredProject>();
  private readonly rows: Table<z.infer<typeof projectRow>>;
  private readonly sprints: Table<Sprint>;
  private readonly schedules: Table<Schedule>;
  private readonly waits: Table<TaskWait>;

  constructor(private readonly store: Store) {
    this.rows = new Table(store, "projects", projectRow, ["id"]);
    this.sprints = new Table(store, "sprints", sprintRecord, ["project", "name"]);
    this.schedules = new Table(store, "schedules", scheduleRow, ["project", "name"]);
    this.waits = new Table(store, "task_waits", waitRecord, ["project", "address"]);
    for (const { id, ...record } of this.rows.values()) this.open(id, record);
    for (const value of this.sprints.values()) {
      this.get(value.project)?.apply({ table: "sprint", value });
    }
    for (const value of this.schedules.values()) {
      this.get(value.project)?.apply({ table: "schedule", name: value.name, value });
    }
    for (const value of this.waits.values()) {
      this.get(value.project)?.apply({ table: "wait", address: value.address, value });
    }
  }

  get(key: string): StoredProject | undefined {
    return this.byKey.get(key);
  }

  require({ project, server }: ProjectName, actor: Actor): StoredProject {
    const key = formatAddress(project, server === actor.server ? null : server);
    const found = this.get(key);
    if (found) return found;
    const { program } = actor;
    const remedy = `See: ${program} task project list, or start it with: ${program} task project add ${project}`;
    throw new BusError("not_found", `there is no project ${key}. ${remedy}`);
  }

  /** Whether a resource is a task of a board: this server's, or another's. */
  hasTask(resource: string): boolean {
    const name = taskNamedBy(resource);
    return !!name && (name.server !== null || this.byKey.has(name.project));
  }

  /** The task whose lease is the claim on `key`, if there is one. */
  leasedAs(key: string): { project: StoredProject; number: number } | undefined {
    const name = this.all.length > 0 && key.startsWith("task:") ? readTaskName(key) : undefined;
    const project = name?.server === null ? this.get(name.project) : undefined;
    return name && project && { project, number: name.number };
  }

  /** The task with this row id, unless it was pruned. */
  find(id: number): FoundTask | undefined {
    const [projectId, number] = splitId(id);
    const project = this.all[projectId - 1];
    const task = project?.task(number);
    return project && task && { project, task };
  }

  add(key: string, name: string | null): StoredProject {
    const settings = { paused: false, shared: false, cap: null, groupCaps: [] };
    const lastNumber = this.store.readMeta(SKIPPED_TO, lastNumbers)?.[key] ?? 0;
    const project = this.open(this.all.length + 1, { key, name, ...settings, lastNumber });
    this.save(project, { table: "project", value: project.record });
    return project;
  }

  save({ key, source }: StoredProject, change: BoardChange): void {
    if (change.table === "project") this.rows.set({ id: source.projectId, ...change.value });
    else if (change.table === "sprint") this.sprints.set(change.value);
    else if (change.table === "comment")
      source.addComment(change.task, change.number, change.value);
    else if (change.table === "schedule") {
      if (change.value) this.schedules.set(change.value);
      else this.schedules.delete(key, change.name);
    } else if (change.value) this.waits.set(change.value);
    else this.waits.delete(key, change.address);
  }

  /** Numbers each project's next task above those `used` elsewhere, and `margin` further than its own. */
  skipPast(used: LastNumbers, margin: number): void {
    const floors = { ...used };
    this.rows.write();
    for (const [key, own] of Object.entries(readLastNumbers(this.store))) {
      floors[key] = Math.max(used[key] ?? 0, own + margin);
    }
    this.store.writeMeta(SKIPPED_TO, floors);
    for (const project of this.all) {
      project.record = { ...project.record, lastNumber: floors[project.key] ?? 0 };
      this.save(project, { table: "project", value: project.record });
    }
  }

  private open(id: number, record: ProjectRecord): StoredProject {
    const project = new Project(record, new TaskRows(this.store, id, record.key));
    for (const task of project.source.toIndex()) project.index(task);
    this.byKey.set(record.key, project);
    this.all.push(project);
    assert(this.all.length === id, "the ids of projects have no gap");
    return project;
  }
}
