import {
  ANY_RUN,
  compileGlob,
  literalPattern,
  type Pattern,
  patternsMeet,
  startsBelow,
} from "./glob.ts";
import type { Keyed } from "./records.ts";
import { literalPart, splitBranch } from "./resource.ts";
import { isSharedPath } from "./shared-path.ts";

/** Where a resource sits in a tree of names. It can overlap only what is above, at or below it. */
export function placeOf(resource: Keyed): string[] {
  return resource.extent ? literalPart(resource).split("/") : [familyOf(resource.key)];
}

const BRANCH = "branch:";

/** PR 7 of every repository is one family, as is every `main`. So are `mx-1` and `MX-1`. */
function familyOf(key: string): string {
  if (key.startsWith(BRANCH)) return BRANCH + splitBranch(key.slice(BRANCH.length)).branch;
  if (key.startsWith("pr:")) return key.slice(Math.max(key.indexOf("#"), 2) + 1);
  return ignoresCase(key) ? key.toLowerCase() : key;
}

/** Trackers read a task's key in any letter case. */
export function ignoresCase(key: string): boolean {
  return key.startsWith("task:");
}

/**
 * The repository of a PR or a branch. A bare one has none, and is of any. A branch's key is parsed
 * again, since 0.1.0 stored it as it was typed.
 */
export function repositoryOf(key: string): string | undefined {
  if (key.startsWith(BRANCH)) return splitBranch(key.slice(BRANCH.length)).repo;
  return key.startsWith("pr:") && key.includes("#") ? key.slice(3, key.indexOf("#")) : undefined;
}

export function overlaps(a: Keyed, b: Keyed): boolean {
  if (a.key === b.key) return true;
  if (a.extent && b.extent) {
    if (isSharedPath(a.key) === isSharedPath(b.key)) return pathsOverlap(a, b);
    // Two clones' local paths never meet, so counterparts are not compared with each other.
    return counterpartOverlaps(a, b) || counterpartOverlaps(b, a);
  }
  const [repoA, repoB] = [repositoryOf(a.key), repositoryOf(b.key)];
  return (!repoA || !repoB || repoA === repoB) && familyOf(a.key) === familyOf(b.key);
}

/** Whether holding `held` keeps everyone else from all of `wanted`. Where unsure, it does not. */
export function covers(held: Keyed, wanted: Keyed): boolean {
  if (held.key === wanted.key) return true;
  if (held.extent?.shape === "directory") {
    return `${literalPart(wanted)}/`.startsWith(`${literalPart(held)}/`);
  }
  if (held.extent?.shape === "glob")
    return wanted.extent?.shape === "file" && overlaps(held, wanted);
  if (held.extent) return false;
  // A bare `pr:7` covers PR 7 of each repository, but not the other way round.
  const repo = repositoryOf(held.key);
  return overlaps(held, wanted) && (!repo || repo === repositoryOf(wanted.key));
}

function counterpartOverlaps({ extent }: Keyed, other: Keyed): boolean {
  return extent?.counterpart !== undefined && overlaps(extent.counterpart, other);
}

/** What is a file in one clone may be a directory in another, and so may a glob such as `[id]`. */
function mayBeDirectory({ key, extent }: Keyed): boolean {
  if (extent?.shape === "glob") return !/[*?{]/.test(extent.pattern);
  return extent?.shape === "absent" || (extent?.shape === "file" && isSharedPath(key));
}

function pathsOverlap(a: Keyed, b: Keyed): boolean {
  const patternsB = patternsOf(b);
  return patternsOf(a).some((patternA) =>
    patternsB.some(
      (patternB) =>
        (mayBeDirectory(a) && startsBelow(patternB, a.key)) ||
        (mayBeDirectory(b) && startsBelow(patternA, b.key)) ||
        patternsMeet(patternA, patternB),
    ),
  );
}

/** One glob is compared with many claims, and compiling it costs more than comparing. */
const compiled = new WeakMap<Keyed, Pattern[]>();

function patternsOf(resource: Keyed): Pattern[] {
  const { extent } = resource;
  const known = compiled.get(resource);
  if (known) return known;
  const literal = literalPattern(literalPart(resource));
  if (extent?.shape === "directory") return [[...literal, ANY_RUN]];
  if (extent?.shape !== "glob") return [literal];
  const patterns = compileGlob(extent.pattern).map((pattern) => [...literal, ...pattern]);
  compiled.set(resource, patterns);
  return patterns;
}
