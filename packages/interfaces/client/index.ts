// What `import … from "bb-plugin-bus"` gives.

export { BusError, type ErrorCode } from "../../base/core/errors.ts";
export type { Answer } from "../../base/protocol/answer.ts";
export type { LeasedTask } from "../../base/protocol/board-views.ts";
export type { ArgumentsOf, OperationName, ResultOf } from "../../base/protocol/catalogue.ts";
export type { ReceivedRow } from "../../base/protocol/operations/messages.ts";
export type { CallOptions } from "./base-client.ts";
export type { Client } from "./client.ts";
export { type ConnectOptions, connect } from "./connect.ts";
export type { HoldOptions } from "./hold.ts";
export type { KeptClaim } from "./kept-claim.ts";
export { FinalFailure, type TaskHandler, type Worker, type WorkOptions } from "./worker.ts";
