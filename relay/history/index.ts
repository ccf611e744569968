export { HistoryArchive, KEEP_HISTORY_MS } from "./archive.ts";
export { searchHistory } from "./search.ts";
