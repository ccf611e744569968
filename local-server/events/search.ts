import { ignoresCase } from "../../packages/base/core/resources/overlap.ts";
import type { Entry } from "../../packages/base/protocol/envelope.ts";
import type { EventPage } from "../../packages/base/protocol/operations/events.ts";
import { type Clock, takeTurns } from "../../packages/base/system/clock.ts";
import { BLOCK_ENTRIES, blockOf } from "./block-index.ts";
import { entryOf, fieldsOf, type Line, PAGE_CHARS } from "./line.ts";
import type { Stream } from "./stream.ts";

/** A search lets other work run this often. */
const SLICE_MS = 4;
/** When it goes backwards. */
const LINES_PER_READ = 64;

export interface Query {
  /** The oldest matches after this id. Without it, the newest matches. */
  after?: number | undefined;
  /** This type, and those below it: `bus.claim` matches `bus.claim.ended`. */
  type?: string | undefined;
  /** A resource's key. */
  ref?: string | undefined;
  limit: number;
}

function matcher({ type, ref }: Query): (line: Line) => boolean {
  if (type === undefined && ref === undefined) return () => true;
  const fold = (text: string): string => (ref && ignoresCase(ref) ? text.toLowerCase() : text);
  // Most lines are ruled out without being parsed.
  const telltale = fold(ref === undefined ? `"${type}` : JSON.stringify(ref));
  return (line) => {
    if (!fold(line.text).includes(telltale)) return false;
    const [, itsType, itsRef] = fieldsOf(line);
    const ofType = type === undefined || itsType === type || itsType.startsWith(`${type}.`);
    return ofType && (ref === undefined || fold(itsRef ?? "") === fold(ref));
  };
}

/** The lines that may match, in the order of the search. A number says how far it has got. */
function* candidates(stream: Stream, query: Query, head: number): Generator<Line | number> {
  const { chunks, index } = stream;
  const { after, type, ref, limit } = query;
  const filtered = type !== undefined || ref !== undefined;
  const step = filtered ? LINES_PER_READ : Math.min(limit + 1, LINES_PER_READ);
  const mayMatch = (id: number): boolean => !filtered || index.mayHave(blockOf(id), type, ref);
  if (after === undefined) {
    for (let to = chunks.gaps.below(head + 1); to > chunks.dropped; yield to) {
      const blockStart = blockOf(to) * BLOCK_ENTRIES + 1;
      const wanted = mayMatch(to);
      const from = wanted ? Math.max(blockStart, to - step + 1) : blockStart;
      if (wanted) yield* [...chunks.read(from, to)].reverse();
      to = chunks.gaps.below(from);
    }
    return;
  }
  for (
    let from = chunks.gaps.above(Math.max(after, chunks.dropped));
    from <= head;
    yield from - 1
  ) {
    const blockEnd = (blockOf(from) + 1) * BLOCK_ENTRIES;
    const to = Math.min(blockEnd, head, filtered ? head : from + limit);
    if (mayMatch(from)) yield* chunks.read(from, to);
    from = chunks.gaps.above(to);
  }
}

/** Finds entries. It takes turns with other work, so it never holds the server up. */
export async function search(stream: Stream, clock: Clock, query: Query): Promise<EventPage> {
  const { after, limit } = query;
  const { chunks } = stream;
  const { head, dropped } = chunks;
  // The answer names `head`, so that must be on disk by then even if it does not match.
  chunks.write();
  const matches = matcher(query);
  const entries: Entry[] = [];
  let chars = 0;
  let more = false;
  let pauseAt = clock.steady() + SLICE_MS;
  let reached = Math.max(after ?? head, dropped);
  for (const line of candidates(stream, query, head)) {
    if (typeof line !== "number" && matches(line)) {
      more = entries.length === limit || chars >= PAGE_CHARS;
      if (more) break;
      entries.push(entryOf(line));
      chars += line.text.length;
    }
    reached = typeof line === "number" ? line : line.id;
    if (clock.steady() < pauseAt) continue;
    await takeTurns(clock);
    pauseAt = clock.steady() + SLICE_MS;
    // Retention has overtaken the search. The next one starts here, and says what was missed.
    more = after !== undefined && chunks.dropped > reached;
    if (more) break;
  }
  if (after === undefined) return { entries: entries.reverse(), next: head, more, missed: 0 };
  return {
    entries,
    next: more ? reached : head,
    more,
    missed: chunks.gaps.entriesBetween(after, dropped),
  };
}
