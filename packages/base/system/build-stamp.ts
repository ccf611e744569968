export interface BuildStamp {
  version: string;
  builtAt: number;
  rev: string | null;
  dirty: boolean;
}

/** Filled in by `scripts/build.ts`. */
declare const BUILD_STAMP: BuildStamp | undefined;

/** Code that runs from its source, as in tests, counts as older than every build. */
export const buildStamp: BuildStamp =
  typeof BUILD_STAMP === "undefined"
    ? { version: "0", builtAt: 0, rev: null, dirty: false }
    : BUILD_STAMP;
