import type { Clock, Log } from "../../packages/base/system/index.ts";
import type { Store } from "../store/index.ts";

/** What every part of a local server is built on. */
export interface Foundation {
  store: Store;
  clock: Clock;
  log: Log;
}
