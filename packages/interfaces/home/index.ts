export { identityOfBuild } from "./identity.ts";
export { type ServedHome, serveHome } from "./serve-home.ts";
export { lockUnlessServed, stopAnyServer, takeFromOnDemand, takeOver } from "./take-over.ts";
