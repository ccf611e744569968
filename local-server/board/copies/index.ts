export { Copies, type Place, type WholeCopy } from "./copies.ts";
export { freezeShared, readSharedProjects, sharedProjects } from "./restored.ts";
