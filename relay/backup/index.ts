export { type Backup, decodeBackup, encodeBackup } from "./file.ts";
export { finishRestore, prepareRestore } from "./restore.ts";
export { takeBackup } from "./take.ts";
