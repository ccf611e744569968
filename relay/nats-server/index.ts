export { type EmbeddedNats, startEmbeddedNats } from "./embedded.ts";
export { isAtLeast, OLDEST_EMBEDDED } from "./program.ts";
