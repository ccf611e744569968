export { listen, type Port } from "./listener.ts";
export type { MemberOptions } from "./member.ts";
export type { Socket } from "./outbox.ts";
export { Session } from "./session.ts";
