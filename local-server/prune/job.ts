import type { Services } from "../services.ts";

export interface Job {
  services: Services;
  /** What has not changed since this moment is old. */
  before: number;
  dryRun: boolean;
}

/** Yields how many it deleted, or would have, after each short step. Anything may change in between. */
export type Steps = Generator<number, void>;

export const ROWS_PER_STEP = 100;
