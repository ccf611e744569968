export interface BuildStamp {
  version: string;
  builtAt: number;
  rev: string | null;
  dirty: boolean;
}

/** Filled in by `scripts/build.ts`. */
declare const BUILD_STAMP: BuildStamp;

export const buildStamp: BuildStamp = BUILD_STAMP;
