export { spaceHandlers } from "./handlers.ts";
export { type Departure, type MemberClaims, Membership } from "./membership.ts";
export { PeerList, type PeerNews } from "./peer-list.ts";
