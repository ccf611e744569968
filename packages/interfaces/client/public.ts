// What `import … from "bb-plugin-bus"` gives.

export { BusError, type ErrorCode } from "../../base/core/index.ts";
export type {
  Answer,
  ArgumentsOf,
  LeasedTask,
  OperationName,
  ReceivedRow,
  ResultOf,
} from "../../base/protocol/index.ts";
export type { CallOptions } from "./base-client.ts";
export type { Client } from "./client.ts";
export { type ConnectOptions, connect } from "./connect.ts";
export type { HoldOptions } from "./hold.ts";
export type { KeptClaim } from "./kept-claim.ts";
export { FinalFailure, type TaskHandler, type Worker, type WorkOptions } from "./worker.ts";
export { type Workflow, workflow } from "./workflow.ts";
