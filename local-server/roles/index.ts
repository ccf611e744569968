export { RoleAsks } from "./asks.ts";
export { Roster } from "./roster.ts";
export { RoleSender } from "./sender.ts";
