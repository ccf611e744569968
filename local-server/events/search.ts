import { ignoresCase } from "../../packages/base/core/resources/index.ts";
import type { Entry, EventPage } from "../../packages/base/protocol/index.ts";
import { type Clock, takeTurns } from "../../packages/base/system/index.ts";
import { blockAround } from "./block-index.ts";
import { charsOf, type EntryRow, entryOf, PAGE_CHARS } from "./entry.ts";
import type { Stream } from "./stream.ts";

/** A search lets other work run this often. */
const SLICE_MS = 4;

interface EntryQuery {
  /** The oldest matches after this id. Without it, the newest matches. */
  after?: number | undefined;
  /** These types, and those below them: `bus.claim` matches `bus.claim.ended`. */
  type?: string | string[] | undefined;
  /** The keys of one resource. */
  refs?: string[] | undefined;
  /** Leaves an entry out. */
  hides?(entry: Entry): boolean;
  limit: number;
}

export function isOfType(type: string, wanted: string): boolean {
  return `${type}.`.startsWith(`${wanted}.`);
}

function matches(row: EntryRow, { type, refs }: EntryQuery): boolean {
  const isOf = (wanted: string): boolean => isOfType(row.type, wanted);
  if (type !== undefined && !(Array.isArray(type) ? type.some(isOf) : isOf(type))) return false;
  const isAbout = (ref: string): boolean =>
    ignoresCase(ref) ? row.ref?.toLowerCase() === ref.toLowerCase() : row.ref === ref;
  return refs?.some(isAbout) ?? true;
}

/** The entries that may match, in the order of the search. A number says how far it has got. */
function* candidates(
  { table, index }: Stream,
  { after, type, refs, hides, limit }: EntryQuery,
  head: number,
): Generator<EntryRow | number> {
  const order = after === undefined ? "DESC" : "ASC";
  let [low, high] = [(after ?? 0) + 1, head];
  if (type === undefined && refs === undefined && !hides)
    return yield* table.read(low, high, limit + 1, order);
  for (;;) {
    const [next] = table.read(low, high, 1, order);
    if (!next) return;
    const [first, last] = blockAround(next.id);
    const mayHave = (ref?: string): boolean =>
      [type].flat().some((one) => index.mayHave(next.id, one, ref));
    if (refs ? refs.some(mayHave) : mayHave()) {
      yield* table.read(Math.max(low, first), Math.min(high, last), Infinity, order);
    }
    if (order === "ASC") low = last + 1;
    else high = first - 1;
    yield Math.min(last, head);
  }
}

/** Finds entries. It takes turns with other work, so it never holds the server up. */
export async function search(stream: Stream, clock: Clock, query: EntryQuery): Promise<EventPage> {
  const { after, limit } = query;
  const { table } = stream;
  const { head, dropped } = table;
  const entries: Entry[] = [];
  let chars = 0;
  let more = false;
  let pauseAt = clock.steady() + SLICE_MS;
  let reached = Math.max(after ?? head, dropped);
  for (const row of candidates(stream, query, head)) {
    const entry = typeof row !== "number" && matches(row, query) && entryOf(row);
    if (entry && !query.hides?.(entry)) {
      more = entries.length === limit || chars >= PAGE_CHARS;
      if (more) break;
      entries.push(entry);
      chars += charsOf(row);
    }
    reached = typeof row === "number" ? row : row.id;
    if (clock.steady() < pauseAt) continue;
    await takeTurns(clock);
    pauseAt = clock.steady() + SLICE_MS;
    // Retention has overtaken the search. The next one starts here, and says what was missed.
    more = after !== undefined && table.dropped > reached;
    if (more) break;
  }
  if (after === undefined) return { entries: entries.reverse(), next: head, more, missed: 0 };
  return { entries, next: more ? reached : head, more, missed: table.countBetween(after, dropped) };
}
