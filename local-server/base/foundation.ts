import type { Clock } from "../../packages/base/system/clock.ts";
import type { Log } from "../../packages/base/system/log.ts";
import type { Store } from "../store/store.ts";

/** What every part of a local server is built on. */
export interface Foundation {
  store: Store;
  clock: Clock;
  log: Log;
}
