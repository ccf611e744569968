export { type BoardFacts, findOnBoard, MOST_READY } from "./board.ts";
export * from "./finding.ts";
export { reportOf } from "./report.ts";
export * from "./rules.ts";
export { parseThreshold, THRESHOLDS, type ThresholdSetting, thresholdOf } from "./thresholds.ts";
export { type Tracked, track } from "./track.ts";
export {
  AT_A_TERMINAL,
  type CommandReader,
  commandFor,
  PERSON,
  refOf,
  summaryOf,
} from "./wording.ts";
