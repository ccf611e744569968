import {
  ANY_RUN,
  compileGlob,
  literalPattern,
  type Pattern,
  patternsMeet,
  startsBelow,
} from "./glob.ts";
import { type Extent, literalPart, type Resource } from "./resource.ts";

/**
 * Where a resource sits in a tree of names: it can only overlap what is above, at or below its
 * place. Undefined for a resource that overlaps nothing but itself.
 */
export function placeOf(resource: Resource): string[] | undefined {
  const { key } = resource;
  if (resource.extent) return literalPart(resource).split("/");
  // A bare `pr:7` sits above PR 7 of every repository.
  if (key.startsWith("pr:")) {
    const hash = key.indexOf("#");
    return hash < 0 ? [key.slice(3)] : [key.slice(hash + 1), key];
  }
  // Trackers read `mx-1` as `MX-1`.
  return key.startsWith("task:") ? [key.toLowerCase()] : undefined;
}

export function overlaps(a: Resource, b: Resource): boolean {
  if (a.key === b.key) return true;
  if (a.extent && b.extent) return pathsOverlap(a, a.extent, b, b.extent);
  const [placeA, placeB] = [placeOf(a), placeOf(b)];
  if (!placeA || !placeB) return false;
  return placeA.every((name, depth) => depth >= placeB.length || name === placeB[depth]);
}

function pathsOverlap(a: Resource, extentA: Extent, b: Resource, extentB: Extent): boolean {
  const patternsB = patternsOf(b, extentB);
  return patternsOf(a, extentA).some((patternA) =>
    patternsB.some(
      (patternB) =>
        (extentA.shape === "absent" && startsBelow(patternB, a.key)) ||
        (extentB.shape === "absent" && startsBelow(patternA, b.key)) ||
        patternsMeet(patternA, patternB),
    ),
  );
}

/** One glob is compared with many claims, and compiling it costs more than comparing. */
const compiled = new WeakMap<Resource, Pattern[]>();

function patternsOf(resource: Resource, extent: Extent): Pattern[] {
  const known = compiled.get(resource);
  if (known) return known;
  const literal = literalPattern(literalPart(resource));
  if (extent.shape !== "glob")
    return [extent.shape === "directory" ? [...literal, ANY_RUN] : literal];
  const patterns = compileGlob(extent.pattern).map((pattern) => [...literal, ...pattern]);
  compiled.set(resource, patterns);
  return patterns;
}
