export { GREP_HINTS, mayChangeFiles, mayNeedClaim } from "./hints.ts";
export { type Effects, editedByTool, mergedByTool } from "./tools.ts";
