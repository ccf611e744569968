import { join } from "node:path";
import { Emitter, inodeOf } from "../../packages/base/system/index.ts";
import { DATABASE_FILE, LOCK_FILE } from "./home.ts";

/** It polls, because editors can use up all of a machine's inotify watches. */
const LOOK_EVERY_MS = 2_000;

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
  private readonly database: () => void;
  private hasLooked = false;

  constructor(home: string) {
    const follow = (name: string, mayBeRemade: boolean): (() => void) => {
      const path = join(home, name);
      const first = inodeOf(path);
      return (): void => {
        const now = inodeOf(path);
        if (now !== first && !(mayBeRemade && now !== undefined)) this.losing.abort(path);
      };
    };
    this.database = follow(DATABASE_FILE, false);
    const files = [
      this.database,
      follow(LOCK_FILE, false),
      follow(`${DATABASE_FILE}-wal`, true),
      follow(`${DATABASE_FILE}-shm`, true),
    ];
    this.timer = setInterval(() => {
      for (const look of files) look();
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
      this.database();
    }
    return this.lost.aborted;
  }

  close(): void {
    clearInterval(this.timer);
  }
}
