export type { BoardHost, Decided, VerbCaller } from "./call.ts";
export { VERB_RESULTS, type VerbName, type VerbResult } from "./results.ts";
export * from "./verbs.ts";
export * from "./views.ts";
