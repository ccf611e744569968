import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { attempt, BusError } from "../../packages/base/core/index.ts";
import { parseJson } from "../../packages/base/protocol/index.ts";
import { directoryCopy } from "../auth/index.ts";
import {
  decodeSnapshot,
  encodeSnapshot,
  JOURNAL_FORMAT,
  requireKnownFormat,
} from "../journal/index.ts";
import { type Change, SharedState } from "../state/index.ts";

// A backup is a header line and then a snapshot, in gzip, whose checksum shows any damage.

const KIND = "bus relay backup";

const versioned = z.object({ kind: z.literal(KIND), format: z.number() });
const header = z.object({ madeAt: z.number(), directory: directoryCopy });
const format1Header = z
  .object({ madeAt: z.number(), papers: directoryCopy })
  .transform(({ madeAt, papers }) => ({ madeAt, directory: papers }));

export interface Backup extends z.infer<typeof header> {
  state: SharedState;
}

export function encodeBackup({ state, ...rest }: Backup): Buffer {
  const first = `${JSON.stringify({ kind: KIND, format: JOURNAL_FORMAT, ...rest })}\n`;
  return gzipSync(Buffer.concat([Buffer.from(first), ...lastingSnapshot(state)]));
}

export function decodeBackup(packed: Uint8Array, name: string): Backup {
  const bytes = attempt(() => gunzipSync(packed)) ?? Buffer.alloc(0);
  const end = bytes.indexOf("\n") + 1;
  const first = bytes.toString("utf8", 0, end);
  const format = attempt(() => parseJson(versioned, first, name).format);
  if (format === undefined) {
    throw new BusError("invalid", `${name} is not a whole file from \`bus relay backup\``);
  }
  requireKnownFormat(format, name);
  const state = new SharedState();
  for (const delta of decodeSnapshot(bytes.subarray(end))) state.replay(delta);
  return { ...parseJson(format === 1 ? format1Header : header, first, name), state };
}

/** What a new store may start with, as the snapshot before its first batch. */
export function lastingSnapshot(state: SharedState): Iterable<Uint8Array> {
  const whole = state.whole(0);
  return encodeSnapshot(0, { ...whole, changes: whole.changes.filter(outlastsItsStore) });
}

/**
 * Claims and their notices may have ended since. Peers join again, so a message is numbered only
 * once both its servers have raised the counter above what they have seen.
 */
function outlastsItsStore(change: Change): boolean {
  if (change.table === "mail") return change.value?.item.type !== "event";
  return ["server", "message", "successor"].includes(change.table);
}
