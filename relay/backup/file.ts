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

// A backup is a header line, the segments of the boards' logs, and then a snapshot. It is in gzip,
// whose checksum shows any damage.

const KIND = "bus relay backup";

const LASTING_TABLES: Change["table"][] = [
  "server",
  "message",
  "successor",
  "project",
  "tombstone",
  "answer",
];

const versioned = z.object({ kind: z.literal(KIND), format: z.number() });
const header = z.object({
  madeAt: z.number(),
  directory: directoryCopy,
  /** The name and length of each segment that follows. */
  segments: z.array(z.tuple([z.string(), z.int()])),
});
const format1Header = z
  .object({ madeAt: z.number(), papers: directoryCopy })
  .transform(({ madeAt, papers }) => ({ madeAt, directory: papers, segments: [] }));

export interface Backup extends Omit<z.infer<typeof header>, "segments"> {
  segments: Map<string, Uint8Array>;
  state: SharedState;
}

export function encodeBackup({ state, segments, ...rest }: Backup): Buffer {
  const lengths = [...segments].map(([name, bytes]) => [name, bytes.length]);
  const said = { kind: KIND, format: JOURNAL_FORMAT, ...rest, segments: lengths };
  const first = Buffer.from(`${JSON.stringify(said)}\n`);
  return gzipSync(Buffer.concat([first, ...segments.values(), ...lastingSnapshot(state)]));
}

export function decodeBackup(packed: Uint8Array, name: string): Backup {
  const bytes = attempt(() => gunzipSync(packed)) ?? Buffer.alloc(0);
  let end = bytes.indexOf("\n") + 1;
  const first = bytes.toString("utf8", 0, end);
  const format = attempt(() => parseJson(versioned, first, name).format);
  if (format === undefined) {
    throw new BusError("invalid", `${name} is not a whole file from \`bus relay backup\``);
  }
  requireKnownFormat(format, name);
  const said = parseJson<z.infer<typeof header>>(
    format === 1 ? format1Header : header,
    first,
    name,
  );
  const segments = new Map<string, Uint8Array>();
  for (const [segment, length] of said.segments) {
    segments.set(segment, bytes.subarray(end, end + length));
    end += length;
  }
  const state = new SharedState();
  for (const delta of decodeSnapshot(bytes.subarray(end))) state.replay(delta);
  return { ...said, segments, state };
}

/** What a new store may start with, as the snapshot before its first batch. */
export function lastingSnapshot(state: SharedState): Iterable<Uint8Array> {
  const whole = state.whole(0);
  // An unfinished upload ends with its connection.
  const shared = new Set(state.sharedBoards().map(({ id }) => id));
  const changes = whole.changes.filter((change) =>
    change.table === "board" ? shared.has(change.id) : outlastsItsStore(change),
  );
  return encodeSnapshot(0, { ...whole, changes });
}

/**
 * Claims and their notices may have ended since. Peers join again, so a message is numbered only
 * once both its servers have raised the counter above what they have seen.
 */
function outlastsItsStore(change: Change): boolean {
  if (change.table === "mail") return change.value?.item.type !== "event";
  return LASTING_TABLES.includes(change.table);
}
