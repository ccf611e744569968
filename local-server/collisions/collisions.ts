import * as z from "zod";
import { isRemote, quoteValue, shellWord } from "../../packages/base/core/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import { Table } from "../store/index.ts";
import { type Edit, RECENT_MS, type RecentEdits } from "./recent-edits.ts";

/** A notice names this many threads, and this many files for each. */
const OTHERS_NAMED = 5;
const PATHS_NAMED = 3;
const OTHERS_KEPT = 100;

/** Two threads that edit the same files, as one of them sees it. */
const collision = z.object({
  other: z.string(),
  /** The first few, and one more if there are others. */
  paths: z.array(z.string()),
  /** The last time that they met. */
  at: z.number(),
  told: z.boolean(),
});
type Collision = z.infer<typeof collision>;

const ofThread = z.object({ thread: z.string(), collisions: z.array(collision) });

interface Needs extends Foundation {
  threads: Threads;
  recentEdits: RecentEdits;
}

/** What to tell each thread of those who edit the same files. It is no message, so it wakes nobody. */
export class Collisions {
  /** This thread has something to be told. */
  readonly found = new Emitter<string>();
  private readonly table: Table<z.infer<typeof ofThread>>;

  constructor(private readonly needs: Needs) {
    const { store, threads, recentEdits } = needs;
    this.table = new Table(store, "collisions", ofThread, ["thread"]);
    recentEdits.noted.on((edit) => {
      for (const earlier of recentEdits.ofFile(edit.digest)) {
        if (earlier.thread === edit.thread) continue;
        this.add(edit, earlier.thread);
        this.add(earlier, edit.thread);
      }
    });
    threads.changed.on(({ thread: { name } }) => {
      if (!threads.isAtWork(name)) this.table.delete(name);
    });
  }

  /** A thread hears of `other` once, until the two have kept apart for half an hour. */
  add({ thread, path }: Edit, other: string): void {
    const at = this.needs.clock.wall();
    const collisions = this.of(thread).filter((one) => !one.told || at - one.at < RECENT_MS);
    const known = collisions.find((one) => one.other === other);
    if (!known && collisions.length >= OTHERS_KEPT) return;
    const met = known ?? { other, paths: [], at, told: false };
    met.paths = [...new Set([...met.paths, path])].slice(0, PATHS_NAMED + 1);
    met.at = at;
    this.table.set({ thread, collisions: known ? collisions : [...collisions, met] });
    if (!met.told) this.found.emit(thread);
  }

  /** One notice of all that `thread` has not been told. It counts as told only after `told`. */
  pendingFor(thread: string): { notice: string; told(): void } | undefined {
    const untold = this.of(thread).filter(({ told }) => !told);
    if (untold.length === 0 || !this.needs.recentEdits.isOn) return undefined;
    const told = (): void => {
      const row = this.table.get(thread);
      for (const one of untold) one.told = true;
      if (row) this.table.set(row);
    };
    return { notice: wording(untold, this.needs.threads.programOf(thread)), told };
  }

  private of(thread: string): Collision[] {
    return this.table.get(thread)?.collisions ?? [];
  }
}

/** An agent reads this with its user's authority, so it has only names of threads, and its own paths. */
function wording(collisions: Collision[], program: string): string {
  const lines = collisions.slice(0, OTHERS_NAMED).map(({ other, paths }) => {
    const named = paths.slice(0, PATHS_NAMED).map(quoteValue).join(", ");
    return `- ${other}: ${named}${paths.length > PATHS_NAMED ? " and more" : ""}`;
  });
  const rest = collisions.length - lines.length;
  const to = shellWord(collisions[0]?.other ?? "");
  // Another thread of this server may be in another clone too.
  const reserves = collisions.some(({ other }) => isRemote(other))
    ? `\`${program} claim path:FILE --shared\` reserves a file`
    : `\`${program} claim path:FILE\` reserves a file in this clone, or with --shared in all`;
  return [
    "[bus] Other agents have edited the same files as this conversation, within half an hour of it:",
    ...lines,
    ...(rest > 0 ? [`- ${rest} more agents`] : []),
    `The changes may conflict. Nothing was stopped. \`${program} question --to ${to}\` asks, and ${reserves}.`,
  ].join("\n");
}
