import { z } from "zod";
import { BUS_SENDER } from "../../packages/base/core/names.ts";
import { timestamp } from "../../packages/base/core/text.ts";
import type { Attribution, Entry } from "../../packages/base/protocol/envelope.ts";
import { parseJson } from "../../packages/base/protocol/parse.ts";
import { unpack } from "./packing.ts";

const origin = z.object({
  source: z.string(),
  target: z.string().optional(),
  correlation_id: z.string().optional(),
  session_id: z.string().optional(),
  publisher: z.string().optional(),
}) satisfies z.ZodType<Attribution>;

/** Time, type, ref, payload and origin. The bus's own entries have no origin. */
const fields = z.tuple([
  z.number(),
  z.string(),
  z.string().nullable(),
  z.unknown(),
  origin.optional(),
]);
type Fields = z.infer<typeof fields>;

/** The types of the bus's own events. Nobody can publish one. */
export type OwnType = `bus.${string}`;

/** Spells each type of a family once: a string that is made anew must be copied and hashed anew. */
export function typesUnder(family: OwnType): (name: string) => OwnType {
  const types: Record<string, OwnType> = {};
  return (name: string): OwnType => (types[name] ??= `${family}.${name}`);
}

/** An entry as it is stored: its fields as one line of JSON. */
export interface Line {
  id: number;
  text: string;
}

/** The time goes by itself: V8 remembers a number that it has just spelled, but not within JSON. */
export function textOf(at: number, rest: unknown[]): string {
  return `[${at},${JSON.stringify(rest).slice(1)}`;
}

export function fieldsOf({ text }: Line): Fields {
  return parseJson(fields, text, "a stored event");
}

export function entryOf(line: Line): Entry {
  const [at, type, ref, stored, from] = fieldsOf(line);
  const payload = from ? stored : unpack(type, stored);
  const envelope = { type, source: BUS_SENDER, ts: timestamp(at), ...from, payload };
  return { stream_id: line.id, envelope: ref === null ? envelope : { ...envelope, ref } };
}

/** One answer carries about this much at most, however many entries were asked for. */
export const PAGE_CHARS = 512 * 1024;
