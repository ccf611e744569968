export { check, claimCommand, freshHoldings, ownersOf } from "./check.ts";
export { claimHandlers } from "./handlers.ts";
export { endHold, forgetHoldThreads } from "./hold-threads.ts";
export { type Listed, liveClaims, rowsOf } from "./listing.ts";
export { type ClaimCall, type ClaimNeeds, isOwn, knownHolders, tablesOf } from "./naming.ts";
export { tellOwner } from "./notices.ts";
export { wakeWatchers, watch } from "./watch.ts";
