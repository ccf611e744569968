import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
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

// A backup is a header line, the segments of the boards' logs and of the history of claims, and then
// a snapshot. It is in gzip, whose checksum shows any damage.

const KIND = "bus relay backup";

const LASTING_TABLES: Change["table"][] = [
  "server",
  "message",
  "successor",
  "project",
  "tombstone",
  "answer",
  "history",
];

const versioned = z.object({ kind: z.literal(KIND), format: z.number() });
/** The name and length of each segment that follows. */
const lengths = z.array(z.tuple([z.string(), z.int()]));
const header = z.object({
  madeAt: z.number(),
  directory: directoryCopy,
  segments: lengths,
  history: lengths.default([]),
});
const format1Header = z
  .object({ madeAt: z.number(), papers: directoryCopy })
  .transform(({ madeAt, papers }) => ({ madeAt, directory: papers, segments: [], history: [] }));

type Segments = Map<string, Uint8Array>;

export interface Backup extends Omit<z.infer<typeof header>, "segments" | "history"> {
  segments: Segments;
  history: Segments;
  state: SharedState;
}

export function encodeBackup({ state, segments, history, ...rest }: Backup): Buffer {
  const lengthsOf = (some: Segments): z.infer<typeof lengths> =>
    [...some].map(([name, bytes]) => [name, bytes.length]);
  const follows = { segments: lengthsOf(segments), history: lengthsOf(history) };
  const said = { kind: KIND, format: JOURNAL_FORMAT, ...rest, ...follows };
  const first = Buffer.from(`${JSON.stringify(said)}\n`);
  // No claim is restored, but the history must say that they ended.
  const snapshot = lastingSnapshot(state, ["holding", "waiter"]);
  return gzipSync(Buffer.concat([first, ...segments.values(), ...history.values(), ...snapshot]));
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
  const take = (listed: z.infer<typeof lengths>): Segments => {
    const taken: Segments = new Map();
    for (const [segment, length] of listed) {
      taken.set(segment, bytes.subarray(end, end + length));
      end += length;
    }
    return taken;
  };
  const [segments, history] = [take(said.segments), take(said.history)];
  const state = new SharedState();
  for (const delta of decodeSnapshot(bytes.subarray(end))) state.replay(delta);
  return { ...said, segments, history, state };
}

/** What a new store may start with, as the snapshot before its first batch. */
export function lastingSnapshot(
  state: SharedState,
  also: Change["table"][] = [],
): Iterable<Uint8Array> {
  const whole = state.whole(0);
  // An unfinished upload ends with its connection.
  const shared = new Set(state.sharedBoards().map(({ id }) => id));
  const changes = whole.changes.filter((change) =>
    change.table === "board"
      ? shared.has(change.id)
      : outlastsItsStore(change) || also.includes(change.table),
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
