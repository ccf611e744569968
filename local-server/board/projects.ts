import { z } from "zod";
import { type Actor, projectAs } from "../../packages/base/core/board/actor.ts";
import { type ProjectName, readTaskName } from "../../packages/base/core/board/keys.ts";
import { TASK_STATES } from "../../packages/base/core/board/task.ts";
import { BusError } from "../../packages/base/core/errors.ts";
import { formatAddress } from "../../packages/base/core/names.ts";
import { Shelf } from "../store/shelf.ts";
import type { Store } from "../store/store.ts";

const project = z.object({
  id: z.int(),
  key: z.string(),
  name: z.string().nullable(),
  paused: z.boolean(),
  shared: z.boolean(),
  cap: z.int().nullable(),
  groupCaps: z.array(z.object({ group: z.string(), most: z.int() })),
  lastNumber: z.int(),
  /** No task above this number is in the search index yet. */
  indexedTo: z.int(),
  counts: z.record(z.enum(TASK_STATES), z.int()),
});
/** Changed in place, and then saved. */
export type Project = z.infer<typeof project>;

/** Where numbering stood after the last restore, also for projects that the backup did not have. */
const SKIPPED_TO = "tasks skipped to";
export const lastNumbers = z.record(z.string(), z.int());
export type LastNumbers = z.infer<typeof lastNumbers>;

/** The projects of this server. None is ever removed. */
export class Projects {
  private readonly shelf: Shelf<Project>;
  private readonly byId = new Map<number, Project>();

  constructor(private readonly store: Store) {
    this.shelf = new Shelf(store, "project", project);
    for (const known of this.list()) this.byId.set(known.id, known);
  }

  list(): Project[] {
    return this.shelf.values().sort((a, b) => a.id - b.id);
  }

  get(key: string): Project | undefined {
    return this.shelf.get(key);
  }

  withId(id: number): Project {
    const found = this.byId.get(id);
    if (!found) throw new Error(`a task is of project ${id}, which does not exist`);
    return found;
  }

  /** The task whose lease is the claim on `key`, if there is one. */
  leasedAs(key: string): { project: Project; number: number } | undefined {
    const name = this.shelf.size > 0 && key.startsWith("task:") ? readTaskName(key) : undefined;
    const found = name?.server === null ? this.get(name.project) : undefined;
    return name && found && { project: found, number: name.number };
  }

  /** To a thread of another server, a project that is not shared is one that does not exist. */
  require({ project: key, server }: ProjectName, actor: Actor): Project {
    if (server !== null && server !== actor.home) {
      const where = formatAddress(key, server);
      throw new BusError("invalid", `${where} is on another server, and this is done only there`);
    }
    const found = this.get(key);
    if (found && (found.shared || actor.visitingFrom === null)) return found;
    const { program, home } = actor;
    const remedy =
      actor.visitingFrom === null
        ? `See: ${program} task project list, or start it with: ${program} task project add ${key}`
        : `If it exists, it is opened on ${home} with: bus task share ${key}`;
    throw new BusError("not_found", `there is no project ${projectAs(actor, key)}. ${remedy}`);
  }

  add(key: string, name: string | null): Project {
    const id = this.shelf.size + 1;
    const counts = Object.fromEntries(TASK_STATES.map((state) => [state, 0]));
    const settings = { paused: false, shared: false, cap: null, groupCaps: [] };
    const lastNumber = this.lastNumbers()[key] ?? 0;
    const added = project.parse({ id, key, name, ...settings, lastNumber, indexedTo: 0, counts });
    this.byId.set(id, added);
    this.save(added);
    return added;
  }

  /** The highest task number that is used under each key, whether or not its project exists. */
  lastNumbers(): LastNumbers {
    const live = Object.fromEntries(this.list().map(({ key, lastNumber }) => [key, lastNumber]));
    return { ...this.store.readMeta(SKIPPED_TO, lastNumbers), ...live };
  }

  /** Numbers each project's next task above those `used` elsewhere, and `margin` further than its own. */
  skipPast(used: LastNumbers, margin: number): void {
    const floors = { ...used };
    for (const [key, own] of Object.entries(this.lastNumbers())) {
      floors[key] = Math.max(used[key] ?? 0, own + margin);
    }
    this.store.writeMeta(SKIPPED_TO, floors);
    for (const known of this.list()) {
      known.lastNumber = floors[known.key] ?? known.lastNumber;
      this.save(known);
    }
  }

  save(changed: Project): void {
    this.shelf.set(changed.key, changed);
  }
}
