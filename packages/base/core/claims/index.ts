export { type CycleLink, findCycle } from "./deadlock.ts";
export { byAge } from "./newest.ts";
export { isTold, type Notice, noticeFor } from "./notices.ts";
export * from "./records.ts";
export * as rules from "./rules.ts";
export * from "./rules.ts";
export * from "./sharing.ts";
export { Step } from "./step.ts";
export { ClaimTable, HISTORY_MS } from "./table.ts";
