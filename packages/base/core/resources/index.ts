export { compileGlob, hasWildcard, literalPattern, patternsMeet } from "./glob.ts";
export { covers, ignoresCase, overlaps, placeOf, repositoryOf } from "./overlap.ts";
export * from "./resource.ts";
export { ResourceIndex } from "./resource-index.ts";
