export { Board } from "./board.ts";
export { Copies, freezeShared, readSharedProjects, sharedProjects } from "./copies/index.ts";
export { leaseHandlers } from "./handlers/claim-verbs.ts";
export { taskHandlers } from "./handlers/routes.ts";
export { lastNumbers, readLastNumbers } from "./projects.ts";
export { pruneTasks } from "./pruning.ts";
export { SharedVerbs } from "./shared/verbs.ts";
export { SharedWorkers } from "./shared/workers.ts";
export { TakenAnswers } from "./taken-answers.ts";
