export { listAsks, restateAsks } from "./asks.ts";
export type { Segment } from "./board-records.ts";
export {
  type ClaimHistory,
  entryChars,
  type HistorySegment,
  packSummary,
  type SegmentRecord,
} from "./claim-history.ts";
export {
  accept,
  confirm,
  emptyMailbox,
  postReceipts,
  requireMailConfirmed,
  requireRoomForMail,
  resend,
  send,
} from "./mail.ts";
export * from "./membership.ts";
export * from "./records.ts";
export { beginTerm, isBehind, startOver } from "./rollback.ts";
export { publishKey, reseal } from "./seals.ts";
export type { SharedBoard } from "./shared-board.ts";
export { SharedState } from "./state.ts";
export { charsOf, type TaskArchive } from "./task-memory.ts";
export { Transaction } from "./transaction.ts";
