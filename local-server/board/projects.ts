import * as z from "zod";
import {
  type BoardChange,
  isShared,
  Project,
  type ProjectRecord,
  projectRecord,
  readTaskName,
  type Schedule,
  type Sprint,
  scheduleRecord,
  sprintRecord,
  type Task,
  type TaskWait,
  waitRecord,
} from "../../packages/base/core/board/index.ts";
import { assert } from "../../packages/base/core/index.ts";
import { recurringTask } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { type Store, Table } from "../store/index.ts";
import { splitId, TaskRows } from "./task-rows.ts";
import { UnlistedRows } from "./unlisted-rows.ts";

/** Which project a set of rows is, and how far it has come. The last three are a copy's. */
const standing = z.object({
  /** Random, and the project's for life, wherever it lives. */
  origin: z.string(),
  /** The last that it had at a relay. A greater one there means that these rows are out of date. */
  version: z.int(),
  /** Of a local project: the name under which the relay may have it already. */
  sentAs: z.string().nullable(),
  /** Whose relay it is a copy from, or was sent to. */
  space: z.string().nullable(),
  epoch: z.string().nullable(),
  /** The last entry of that epoch's log which the copy has. */
  seq: z.int().nullable(),
  /** Set while the copy may lack something that it could have had. */
  behindSince: z.number().nullable(),
});
export type Standing = z.infer<typeof standing>;

export function localStanding(origin: string, version: number): Standing {
  return { origin, version, sentAs: null, space: null, epoch: null, seq: null, behindSince: null };
}

/** A local project, or the copy of a shared one. */
export class StoredProject extends Project<TaskRows> {
  /** False while it is a draft, and once it is removed. */
  isListed = false;
  /** Its place in the list of projects, which it keeps when it moves. */
  rank: number = this.source.projectId;
  /** It is being moved, and calls that would change it wait. */
  isFrozen = false;
  /** The relay has said that it has this local project, which waits only to be replaced by its copy. */
  hasMoved = false;

  constructor(
    record: ProjectRecord,
    source: TaskRows,
    public standing: Standing,
  ) {
    super(record, source);
  }

  /** Whether the rules may change it here. They change neither a copy, nor a project that is moving. */
  get isWritable(): boolean {
    return this.isListed && !this.isFrozen && !this.standing.sentAs && !isShared(this.key);
  }
}

export interface FoundTask {
  project: StoredProject;
  task: Task;
}

const projectRow = projectRecord.extend({ id: z.int(), rank: z.int(), ...standing.shape });
const tombstone = z.object({
  project: z.string(),
  origin: z.string(),
  version: z.int(),
  space: z.string().nullable(),
});
export type Tombstone = z.infer<typeof tombstone>;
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

/**
 * The projects of this server, and the tables of their records. A project that takes another's place is
 * built as a draft, which nobody sees. So the exchange is one short write, however many tasks there are.
 */
export class Projects {
  /** Fires with a project that has been listed or removed. */
  readonly changed = new Emitter<StoredProject>();
  readonly unlisted: UnlistedRows;
  /** The shared projects that this server made local. A relay that has forgotten is told again. */
  readonly unshared: Table<Tombstone>;
  /** Copies too, by rank. */
  all: StoredProject[] = [];
  private readonly byId = new Map<number, StoredProject>();
  private readonly byKey = new Map<string, StoredProject>();
  private readonly drafts = new Set<StoredProject>();
  private readonly store: Store;
  private readonly rows: Table<z.infer<typeof projectRow>>;
  private readonly sprints: Table<Sprint>;
  private readonly schedules: Table<Schedule>;
  private readonly waits: Table<TaskWait>;

  constructor(private readonly base: Foundation) {
    const { store } = base;
    this.store = store;
    this.unlisted = new UnlistedRows(base);
    this.unshared = new Table(store, "unshared_projects", tombstone, ["project", "origin"]);
    this.rows = new Table(store, "projects", projectRow, ["id"]);
    this.sprints = new Table(store, "sprints", sprintRecord, ["project", "name"]);
    this.schedules = new Table(store, "schedules", scheduleRow, ["project", "name"]);
    this.waits = new Table(store, "task_waits", waitRecord, ["project", "address"]);
    for (const row of this.rows.values()) {
      const source = new TaskRows(store, row.id, row.key);
      const project = new StoredProject(projectRecord.parse(row), source, standing.parse(row));
      if (!isShared(row.key)) for (const task of source.toIndex()) project.index(task);
      project.rank = row.rank;
      this.list(project);
    }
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

  get local(): StoredProject[] {
    return this.all.filter(({ key }) => !isShared(key));
  }

  /** Whether a project or a draft has this key. */
  isTaken(key: string): boolean {
    return this.byKey.has(key) || [...this.drafts].some((draft) => draft.key === key);
  }

  get(key: string): StoredProject | undefined {
    return this.byKey.get(key);
  }

  /** What a project was called while it was shared, each time that this server made it local. */
  formerKeysOf({ standing }: StoredProject): string[] {
    const tombstones = this.unshared.values().filter(({ origin }) => origin === standing.origin);
    return tombstones.map(({ project }) => project);
  }

  /** The local project that this server last made of the shared one with this key. */
  takenAs(key: string): StoredProject | undefined {
    return this.local.findLast((project) => this.formerKeysOf(project).includes(key));
  }

  /** The task whose lease is the claim on `key`, if there is one. */
  leasedAs(key: string): { project: StoredProject; number: number } | undefined {
    const name = this.byId.size > 0 && key.startsWith("task:") ? readTaskName(key) : undefined;
    const project = name?.server === null ? this.get(name.project) : undefined;
    return name && project && { project, number: name.number };
  }

  /** The task with this row id, unless it was pruned. */
  find(id: number): FoundTask | undefined {
    const [projectId, number] = splitId(id);
    const project = this.byId.get(projectId);
    const task = project?.task(number);
    return project && task && { project, task };
  }

  add(key: string, name: string | null): StoredProject {
    const project = this.draft(key, localStanding(this.base.clock.randomId(), 0));
    project.record = { ...project.record, name };
    this.install(project);
    return project;
  }

  /** An empty project that is not listed. It lasts until `install` or `remove`, or this server's end. */
  draft(key: string, standing: Standing): StoredProject {
    const id = this.unlisted.reserveAbove(Math.max(0, ...this.byId.keys()));
    const settings = { name: null, paused: false, shared: false, cap: null, groupCaps: [] };
    const record = { key, ...settings, lastNumber: 0 };
    const draft = new StoredProject(record, new TaskRows(this.store, id, key), standing);
    this.drafts.add(draft);
    return draft;
  }

  install(draft: StoredProject): void {
    const { key, record, source } = draft;
    assert(this.drafts.delete(draft) && !this.byKey.has(key), "one project has a key");
    this.unlisted.keep(source.projectId);
    this.list(draft);
    const skippedTo = isShared(key) ? 0 : this.store.readMeta(SKIPPED_TO, lastNumbers)?.[key];
    draft.record = { ...record, lastNumber: Math.max(record.lastNumber, skippedTo ?? 0) };
    this.note(draft, {});
    for (const sprint of draft.sprints.values()) this.sprints.set(sprint);
    for (const schedule of draft.schedules.values()) this.schedules.set(schedule);
    for (const wait of draft.waits.values()) this.waits.set(wait);
    this.changed.emit(draft);
  }

  /** Removes a project or a draft at once. Its tasks' rows are deleted in the background. */
  remove(project: StoredProject): void {
    const { key, source } = project;
    this.unlisted.discard(source.projectId);
    if (this.drafts.delete(project)) return;
    assert(project.isListed, "a project is removed once");
    project.isListed = false;
    this.byId.delete(source.projectId);
    this.byKey.delete(key);
    this.all = this.all.filter((other) => other !== project);
    this.rows.delete(source.projectId);
    for (const name of project.sprints.keys()) this.sprints.delete(key, name);
    for (const name of project.schedules.keys()) this.schedules.delete(key, name);
    for (const address of project.waits.keys()) this.waits.delete(key, address);
    this.changed.emit(project);
  }

  /** Changes a project's standing, and stores that with its record. */
  note(project: StoredProject, changed: Partial<Standing>): void {
    project.standing = { ...project.standing, ...changed };
    const { source, rank, record, standing, isListed } = project;
    if (isListed) this.rows.set({ id: source.projectId, rank, ...record, ...standing });
  }

  /** Stores a change that the project has applied. A draft's few records wait for `install`. */
  save(project: StoredProject, change: BoardChange): void {
    const { key, source } = project;
    if (change.table === "comment") source.addComment(change.task, change.number, change.value);
    else if (!project.isListed) return;
    else if (change.table === "project") this.note(project, {});
    else if (change.table === "sprint") this.sprints.set(change.value);
    else if (change.table === "schedule") {
      if (change.value) this.schedules.set(change.value);
      else this.schedules.delete(key, change.name);
    } else if (change.value) this.waits.set(change.value);
    else this.waits.delete(key, change.address);
  }

  /** Numbers each local project's next task above those `used` elsewhere, and `margin` further than its own. */
  skipPast(used: LastNumbers, margin: number): void {
    const floors = { ...used };
    this.rows.write();
    for (const [key, own] of Object.entries(readLastNumbers(this.store))) {
      floors[key] = Math.max(used[key] ?? 0, own + margin);
    }
    this.store.writeMeta(SKIPPED_TO, floors);
    for (const project of this.local) {
      project.record = { ...project.record, lastNumber: floors[project.key] ?? 0 };
      this.note(project, {});
    }
  }

  private list(project: StoredProject): void {
    project.isListed = true;
    this.byKey.set(project.key, project);
    this.byId.set(project.source.projectId, project);
    this.all = [...this.all, project].sort((a, b) => a.rank - b.rank);
  }
}
