import { gunzipSync, gzipSync } from "node:zlib";
import { attempt } from "../../packages/base/core/index.ts";

// A segment is a run of a log: its entries as JSON, in gzip, whose checksum shows any damage.

export function encodeSegment(entries: object[]): Uint8Array {
  return gzipSync(JSON.stringify(entries), { level: 1 });
}

/** Undefined if it is damaged. */
export function decodeSegment<Entry>(bytes: Uint8Array): Entry[] | undefined {
  return attempt(() => JSON.parse(gunzipSync(bytes).toString()));
}
