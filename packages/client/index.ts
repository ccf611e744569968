// What `import … from "bb-plugin-bus"` gives.

export { BusError, type ErrorCode } from "../core/errors.ts";
export type { LeasedTask } from "../protocol/board-views.ts";
export type { ArgumentsOf, OperationName, ResultOf } from "../protocol/catalogue.ts";
export type { Answer } from "../protocol/operation.ts";
export type { ReceivedRow } from "../protocol/operations/messages.ts";
export type { CallOptions, Client } from "./client.ts";
export { type ConnectOptions, connect } from "./connect.ts";
export type { HoldOptions } from "./hold.ts";
export type { KeptClaim } from "./kept-claim.ts";
export { FinalFailure, type TaskHandler, type Worker, type WorkOptions } from "./worker.ts";
