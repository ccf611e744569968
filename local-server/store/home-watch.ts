import { join } from "node:path";
import type { Lock } from "../../packages/base/sqlite/index.ts";
import { Emitter, inodeOf } from "../../packages/base/system/index.ts";
import { DATABASE_FILE, LOCK_FILE } from "./home.ts";

/** It polls, because editors can use up all of a machine's inotify watches. */
const LOOK_EVERY_MS = 2_000;
const REMADE_BY_SQLITE = [`${DATABASE_FILE}-wal`, `${DATABASE_FILE}-shm`];
const FILES = [DATABASE_FILE, LOCK_FILE, ...REMADE_BY_SQLITE];

/**
 * Notices that a served home has lost its files. Its lock then keeps nobody out, what its server
 * stores is gone when it exits, and it would keep its name at the relay out of anyone's reach.
 */
export class HomeWatch {
  private readonly losing = new AbortController();
  /** Aborts with the file's path. */
  readonly lost: AbortSignal = this.losing.signal;
  /** Fires at each look that finds everything in place. */
  readonly intact = new Emitter<void>();
  private readonly timer: NodeJS.Timeout;
  private readonly inodes: Map<string, number | undefined>;
  private hasLooked = false;

  constructor(
    private readonly home: string,
    lock: Lock,
  ) {
    this.inodes = new Map(FILES.map((name) => [name, inodeOf(join(home, name))]));
    // The home may have been deleted, and made again by another server, while this one started.
    this.inodes.set(LOCK_FILE, lock.inode);
    this.timer = setInterval(() => {
      for (const name of FILES) this.lookAt(name);
      if (!this.lost.aborted) this.intact.emit();
    }, LOOK_EVERY_MS).unref();
  }

  /** Looks at the database now, once for all the calls that arrive together. */
  isLost(): boolean {
    if (!this.hasLooked) {
      this.hasLooked = true;
      process.nextTick(() => {
        this.hasLooked = false;
      });
      this.lookAt(DATABASE_FILE);
    }
    return this.lost.aborted;
  }

  close(): void {
    clearInterval(this.timer);
  }

  private lookAt(name: string): void {
    const path = join(this.home, name);
    const inode = inodeOf(path);
    if (inode !== undefined && REMADE_BY_SQLITE.includes(name)) return;
    if (inode !== this.inodes.get(name)) this.losing.abort(path);
  }
}
