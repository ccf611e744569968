export { confirm, postReceipts, requireMailConfirmed, resend, send } from "./mail.ts";
export * from "./membership.ts";
export * from "./records.ts";
export { beginTerm, isBehind, startOver } from "./rollback.ts";
export { publishKey, reseal } from "./seals.ts";
export { SharedState } from "./state.ts";
export { Transaction } from "./transaction.ts";
