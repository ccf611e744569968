export {
  compileGlob,
  expandsPast,
  literalPattern,
  patternsMeet,
} from "./glob.ts";
export { covers, ignoresCase, overlaps, placeOf, repositoryOf } from "./overlap.ts";
export type * from "./records.ts";
export * from "./remote.ts";
export * from "./resource.ts";
export { ResourceIndex } from "./resource-index.ts";
export * from "./shared-path.ts";
export { globOf, hasWildcard } from "./wildcards.ts";
