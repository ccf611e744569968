export { AutoJoin } from "./auto-join.ts";
export { spaceHandlers } from "./handlers.ts";
export { Membership } from "./membership.ts";
export { PeerList, type PeerNews } from "./peer-list.ts";
export { reachableRows, withHolds } from "./rows.ts";
