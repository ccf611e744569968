export { GLOB_HINTS, GREP_HINTS, mayChangeFiles, mayNeedClaim } from "./hints.ts";
export { type Payload, readPayload } from "./payload.ts";
export { EDIT_TOOLS, type Effects, editedFiles, mergedByTool, READS_MAIL } from "./tools.ts";
