export {
  type AdminOp,
  type AdminRequest,
  type AdminResult,
  askRelay,
  type ServerRow,
} from "./admin/index.ts";
export { DataDir, DirectoryKeyring } from "./auth/index.ts";
export {
  type Backup,
  decodeBackup,
  encodeBackup,
  prepareRestore,
  takeBackup,
} from "./backup/index.ts";
export { hostOf, type NatsAccess } from "./nats/index.ts";
export { isAtLeast } from "./nats-server/index.ts";
export { runRelay, type StartOptions } from "./start.ts";
