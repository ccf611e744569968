export {
  Call,
  type CallBasics,
  type Caller,
  type Handler,
  type HandlersFor,
  needsWideKey,
  type Turn,
} from "./call.ts";
export { ClockSteps } from "./clock-steps.ts";
export { FirstAnswers, KEY_LASTS_MS } from "./first-answers.ts";
export type { Foundation } from "./foundation.ts";
export * from "./host.ts";
export { HostWatch } from "./host-watch.ts";
export * from "./settings.ts";
export { type Thread, type ThreadNews, Threads } from "./threads.ts";
