export { backUpHome, readBackupMark, restoreHome } from "./files.ts";
export { settleRestore } from "./settle.ts";
