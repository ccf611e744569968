export { blockAround } from "./block-index.ts";
export { lastDeadLetter } from "./dead-letters.ts";
export type { EntryRow } from "./entry.ts";
export { eventHandlers } from "./handlers.ts";
export { isOthersAsk } from "./privacy.ts";
export { search } from "./search.ts";
export { Stream } from "./stream.ts";
export { StreamTable } from "./stream-table.ts";
export { Streams } from "./streams.ts";
