export { Forwarder } from "./across/forwarder.ts";
export { Visitors } from "./across/visitors.ts";
export { Board } from "./board.ts";
export { leaseHandlers, taskHandlers } from "./handlers/routes.ts";
export { lastNumbers, readLastNumbers } from "./projects.ts";
export { pruneTasks } from "./pruning.ts";
