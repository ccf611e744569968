import * as z from "zod";
import { BUS_SENDER, timestamp } from "../../packages/base/core/index.ts";
import {
  type Attribution,
  type Entry,
  parseJson,
  readJson,
} from "../../packages/base/protocol/index.ts";

/** One answer carries about this much at most, however many entries were asked for. */
export const PAGE_CHARS = 512 * 1024;

/** An entry of a stream, as it is stored. */
export const entryRow = z.object({
  id: z.number(),
  at: z.number(),
  type: z.string(),
  /** The key of the resource that it is about. */
  ref: z.string().nullable(),
  /** JSON. */
  payload: z.string(),
  /** An `Attribution` as JSON, or null for the bus's own entries. */
  origin: z.string().nullable(),
});
export type EntryRow = z.infer<typeof entryRow>;

const origin = z.object({
  source: z.string(),
  target: z.string().optional(),
  correlation_id: z.string().optional(),
  session_id: z.string().optional(),
  publisher: z.string().optional(),
}) satisfies z.ZodType<Attribution>;

export function charsOf({ type, ref, payload, origin }: EntryRow): number {
  return type.length + (ref?.length ?? 0) + payload.length + (origin?.length ?? 0);
}

/** An entry as its readers see it. */
export function entryOf(row: EntryRow): Entry {
  const { id, at, type, ref } = row;
  const from = row.origin === null ? null : parseJson(origin, row.origin, "a stored event");
  const payload = readJson(row.payload, "a stored event");
  const envelope = { type, source: BUS_SENDER, ts: timestamp(at), ...from, payload };
  return { stream_id: id, envelope: ref === null ? envelope : { ...envelope, ref } };
}
