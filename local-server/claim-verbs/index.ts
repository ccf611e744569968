export { check, claimCommand, freshHoldings, joinCommands, ownersOf } from "./check.ts";
export { claimHandlers } from "./handlers.ts";
export { endHold, forgetHoldThreads } from "./hold-threads.ts";
export { type ClaimCall, type ClaimNeeds, isOwn, knownHolders, tablesOf } from "./naming.ts";
export { tellOwner } from "./notices.ts";
export { holdings } from "./search.ts";
export { wakeWatchers, watch } from "./watch.ts";
