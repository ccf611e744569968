export { type ArchiveOptions, Archiver } from "./archiver.ts";
export * from "./format.ts";
export { BATCH_BYTES, Journal } from "./journal.ts";
export { type Recovered, recover } from "./recover.ts";
export { reopen } from "./rewrite.ts";
export { decodeSegment, encodeSegment } from "./segments.ts";
export * from "./store.ts";
