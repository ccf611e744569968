export type { Gate, ThreadEdits } from "./agents/index.ts";
export { type ApiKey, inlineFiles } from "./api/index.ts";
export { backUpHome, readBackupMark, restoreHome } from "./backup/index.ts";
export {
  type Caller,
  type DeliveryResult,
  type Host,
  type HostedThread,
  type HostMessage,
  type ListenSetting,
  STANDALONE_PROGRAM,
} from "./base/index.ts";
export {
  type CallerFiles,
  expandTilde,
  type Found,
  keyPath,
  nodeFiles,
  ownFiles,
} from "./files/index.ts";
export { JobServer, refusedToJobs } from "./job.ts";
export { configOf, dialInBb, parseToken, RELAY_CONFIG, relayConfig } from "./link/index.ts";
export { Mailbox, type Message } from "./messages/index.ts";
export { type HttpApi, LocalServer } from "./server.ts";
export { type Identity, Services, type Surroundings } from "./services.ts";
export { HomeSocket, type SocketOptions } from "./socket.ts";
export {
  DATABASE_FILE,
  HomeWatch,
  inspectDatabase,
  knownFormatOf,
  LOCK_FILE,
  lockHome,
  migrate,
  openHomeDatabase,
  Store,
} from "./store/index.ts";
