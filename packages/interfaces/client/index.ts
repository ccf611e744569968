export { Client } from "./client.ts";
export { type ConnectOptions, connect, originOf } from "./connect.ts";
export { AUTO_STARTED, LOG_FILE } from "./daemon.ts";
export type { HoldOptions } from "./hold.ts";
export { HomeConnection, stopServer } from "./home-connection.ts";
export { KeptClaim } from "./kept-claim.ts";
export { NOBODY, processOrigin } from "./origin.ts";
export { askToMakeWay, SocketTransport } from "./socket-transport.ts";
export { isTransient, repeatLost } from "./transport.ts";
