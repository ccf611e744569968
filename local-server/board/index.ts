export { Board } from "./board.ts";
export { Copies } from "./copies/index.ts";
export { leaseHandlers, taskHandlers } from "./handlers/routes.ts";
export { lastNumbers, readLastNumbers } from "./projects.ts";
export { pruneTasks } from "./pruning.ts";
