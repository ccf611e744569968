export { type Backup, decodeBackup, encodeBackup } from "./file.ts";
export { finishRestore } from "./restore.ts";
