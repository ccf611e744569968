export { GateFiles } from "./files.ts";
export { AFTER_TOOL, BEFORE_TOOL, PATHS_HELD } from "./scripts.ts";
