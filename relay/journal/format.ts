import * as z from "zod";
import { messageOf } from "../../packages/base/core/index.ts";
import { parseJson } from "../../packages/base/protocol/index.ts";
import { type Delta, delta } from "../state/index.ts";
import { format1Delta } from "./format-1.ts";
import { UnreadableStore } from "./store.ts";

// A batch is a header line, then one delta as JSON, or one part of it when the delta is large.
// A snapshot is a header line, then deltas, one a line.

export const JOURNAL_FORMAT = 2;
const NEWLINE = 10;
const CHARS_PER_LINE = 128 * 1024;

const versioned = z.object({ format: z.number() });
const batchHeader = z.object({
  batch: z.number(),
  id: z.string(),
  part: z.number(),
  parts: z.number(),
  /** No batch follows this delta in this ring. See `rewrite.ts`. */
  closes: z.boolean().optional(),
});
export type BatchHeader = z.infer<typeof batchHeader>;

export interface Batch extends BatchHeader {
  format: number;
  payload: Buffer;
}

export function encodeBatch(header: BatchHeader, payload: Uint8Array): Uint8Array {
  return Buffer.concat([line({ format: JOURNAL_FORMAT, ...header }), payload]);
}

export function decodeBatch(bytes: Uint8Array): Batch {
  const [header, payload] = splitLine(Buffer.from(bytes));
  const format = formatOf(header, "the journal");
  return { ...read(batchHeader, header, "a batch's header"), format, payload };
}

export function decodeDelta(format: number, bytes: Buffer, what: string = "a batch"): Delta {
  return read(format === 1 ? format1Delta : delta, bytes, what);
}

/** Lazily, so that the caller can serve requests between lines. */
export function* encodeSnapshot(batch: number, whole: Delta): Generator<Uint8Array> {
  yield line({ format: JOURNAL_FORMAT, batch });
  const { changes, ...rest } = whole;
  const lineOf = (texts: string[]): Buffer =>
    Buffer.from(`${JSON.stringify(rest).slice(0, -1)},"changes":[${texts.join()}]}\n`);
  const texts: string[] = [];
  let chars = 0;
  for (const change of changes) {
    const text = JSON.stringify(change);
    texts.push(text);
    chars += text.length;
    if (chars < CHARS_PER_LINE) continue;
    yield lineOf(texts.splice(0));
    chars = 0;
  }
  // Even an empty state has a line, for its counters.
  yield lineOf(texts);
}

export function* decodeSnapshot(bytes: Uint8Array): Generator<Delta> {
  let [text, rest] = splitLine(Buffer.from(bytes));
  const format = formatOf(text, "the snapshot");
  while (rest.length > 0) {
    [text, rest] = splitLine(rest);
    yield decodeDelta(format, text, "the snapshot");
  }
}

export function requireKnownFormat(format: number, what: string): void {
  if (format <= JOURNAL_FORMAT) return;
  throw new UnreadableStore(
    `${what} has format ${format}, and this relay reads up to ${JOURNAL_FORMAT}: upgrade this relay`,
  );
}

function formatOf(header: Buffer, what: string): number {
  const { format } = read(versioned, header, what);
  requireKnownFormat(format, what);
  return format;
}

function read<T>(schema: z.ZodType<T>, bytes: Buffer, what: string): T {
  try {
    return parseJson(schema, bytes.toString(), what);
  } catch (error) {
    throw new UnreadableStore(`the store is damaged: ${messageOf(error)}`);
  }
}

function line(value: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(value)}\n`);
}

function splitLine(bytes: Buffer): [Buffer, Buffer] {
  const end = bytes.indexOf(NEWLINE);
  return end < 0 ? [bytes, Buffer.alloc(0)] : [bytes.subarray(0, end), bytes.subarray(end + 1)];
}
