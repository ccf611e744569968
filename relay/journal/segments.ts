import { gunzipSync, gzipSync } from "node:zlib";
import { attempt } from "../../packages/base/core/index.ts";
import type { LogEntry } from "../../packages/base/protocol/index.ts";

// A segment is a run of a board's log: its entries as JSON, in gzip, whose checksum shows any damage.

export function encodeSegment(entries: LogEntry[]): Uint8Array {
  return gzipSync(JSON.stringify(entries), { level: 1 });
}

/** Undefined if it is damaged. */
export function decodeSegment(bytes: Uint8Array): LogEntry[] | undefined {
  return attempt(() => JSON.parse(gunzipSync(bytes).toString()));
}
