export { type Perform, runTool } from "./run.ts";
export { INSTRUCTIONS, TOOLS, type Tool } from "./tools.ts";
