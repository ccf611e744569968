import { hash } from "node:crypto";
import * as z from "zod";
import { MINUTE, Multimap } from "../../packages/base/core/index.ts";
import { Emitter, ignore } from "../../packages/base/system/index.ts";
import type { Foundation, Settings, Threads } from "../base/index.ts";
import { type CallerFiles, findRepository, keyPath, locate } from "../files/index.ts";
import { Table } from "../store/index.ts";

export const RECENT_MS = 30 * MINUTE;
/** A file that is edited again and again is noted this often. */
const NOTED_EVERY_MS = MINUTE;
export const EDITS_PER_THREAD = 1_000;

const edit = z.object({
  thread: z.string(),
  /** Stands for the file, and is the same in every clone. */
  digest: z.string(),
  /** As this thread knows the file. */
  path: z.string(),
  at: z.number(),
});
export type Edit = z.infer<typeof edit>;

interface Needs extends Foundation {
  settings: Settings;
  threads: Threads;
}

/** Undefined for a file outside any repository. */
async function digestOf(path: string, files: CallerFiles): Promise<string | undefined> {
  const { found, missing } = await locate(path, files);
  const place = await findRepository([found?.realPath, ...missing].join("/"), files);
  if (!place) return undefined;
  // Without a name, a repository is the same only in its own worktrees.
  const name = place.repository
    ? `${place.repository}:${place.path.normalize().toLowerCase()}`
    : (await keyPath({ spelled: path, path }, files, "literal")).key;
  return hash("sha256", name, "base64url");
}

/** The files that this server's live threads have edited in the last half hour. */
export class RecentEdits {
  readonly noted = new Emitter<Edit>();
  private readonly table: Table<Edit>;
  private readonly byDigest = new Multimap<string, Edit>();
  /** Oldest first. */
  private readonly byThread = new Multimap<string, Edit>();

  constructor(private readonly needs: Needs) {
    const { store, threads, settings } = needs;
    this.table = new Table(store, "recent_edits", edit, ["thread", "digest"]);
    for (const one of this.table.values().sort((a, b) => a.at - b.at)) this.index(one, "add");
    threads.changed.on(({ thread: { name } }) => {
      if (!threads.isAtWork(name)) for (const one of this.byThread.get(name)) this.forget(one);
    });
    settings.changed.on(() => {
      if (!this.isOn) for (const one of this.table.values()) this.forget(one);
    });
  }

  get isOn(): boolean {
    return this.needs.settings.get("collisions") !== "false";
  }

  /** Notes that `thread` has edited these absolute paths. One that cannot be looked at is left out. */
  async report(thread: string, paths: string[], files: CallerFiles): Promise<void> {
    for (const path of this.isOn ? paths.slice(0, EDITS_PER_THREAD) : []) {
      const digest = await digestOf(path, files).catch(ignore);
      if (digest) this.note(thread, digest, path);
    }
  }

  note(thread: string, digest: string, path: string): void {
    const { clock, threads } = this.needs;
    if (!this.isOn || !threads.isAtWork(thread)) return;
    const fresh = { thread, digest, path, at: clock.wall() };
    const before = this.table.get(thread, digest);
    if (before && Math.abs(fresh.at - before.at) < NOTED_EVERY_MS) return;
    if (before) this.forget(before);
    const own = this.byThread.get(thread);
    for (const old of own) {
      if (own.size < EDITS_PER_THREAD && this.isRecent(old)) break;
      this.forget(old);
    }
    this.table.set(fresh);
    this.index(fresh, "add");
    this.noted.emit(fresh);
  }

  ofFile(digest: string): Edit[] {
    return [...this.byDigest.get(digest)].filter((one) => this.isRecent(one));
  }

  all(): Edit[] {
    return this.table.values().filter((one) => this.isRecent(one));
  }

  private isRecent({ at }: Edit): boolean {
    return Math.abs(this.needs.clock.wall() - at) < RECENT_MS;
  }

  private forget(old: Edit): void {
    this.table.delete(old.thread, old.digest);
    this.index(old, "delete");
  }

  private index(one: Edit, change: "add" | "delete"): void {
    this.byDigest[change](one.digest, one);
    this.byThread[change](one.thread, one);
  }
}
