export { DeadlineQueue } from "./deadline-queue.ts";
export * from "./duration.ts";
export * from "./errors.ts";
export * from "./jobs.ts";
export { boundedText, fits, LIMITS, parseReason, pastLimit, requestTooLong } from "./limits.ts";
export { Multimap } from "./multimap.ts";
export * from "./names.ts";
export { countBefore } from "./sorted.ts";
export * from "./text.ts";
