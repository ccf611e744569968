import {
  type HistoryEntry,
  type HistoryFilter,
  type PlacedEntry,
  passes,
  summaryTest,
} from "../../packages/base/core/history/index.ts";
import { BusError, countBefore, messageOf, timestamp } from "../../packages/base/core/index.ts";
import type { ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";
import { decodeSegment } from "../journal/index.ts";
import type { ClaimHistory, HistorySegment } from "../state/index.ts";
import type { HistoryArchive } from "./archive.ts";

// A server's later requests wait for this one, and so do all others while it computes. So it reads
// about one segment's worth, and says where the next request is to go on.

const ENTRIES_PER_REQUEST = 1_024;
/** Those of a quiet fleet are small. */
const SEGMENTS_PER_REQUEST = 32;

/** Entries that follow each other, from the place `first` on. */
interface EntryRun {
  first: number;
  entries: HistoryEntry[];
}

/** Some of what passes the request's filter, newest first, as the history is at this call. */
export async function searchHistory(
  archive: HistoryArchive,
  request: RequestOf<"history">,
): Promise<ReplyTo<"history">> {
  const { state, keepMs, now } = archive.options;
  const { head, tail, archivedThrough } = state.history;
  const { resource, thread, since = 0, until, limit } = request;
  const filter: HistoryFilter = {
    resource,
    thread,
    since: Math.max(since, now() - keepMs),
    until,
  };
  const before = Math.min(request.before ?? Infinity, head + 1);

  const end = Math.max(0, before - 1 - archivedThrough);
  const start = Math.max(0, end - ENTRIES_PER_REQUEST);
  const ofTail = { first: archivedThrough + start + 1, entries: tail.slice(start, end) };
  const found = matchesIn(ofTail, filter, before);
  let reached = Math.min(before, ofTail.first);
  let lost = 0;
  if (start === 0 && found.length < limit) {
    const choice = chooseSegments(state.history, filter, reached);
    const runs = await Promise.all(choice.chosen.map((segment) => read(archive, segment)));
    for (const run of runs) found.push(...matchesIn(run, filter, before));
    ({ reached, lost } = choice);
  }
  const entries = found.slice(0, limit);
  // What a request has found past its limit, the next one finds again.
  return { entries, before: found[limit] ? found[limit].place + 1 : reached, lost };
}

function matchesIn(
  { first, entries }: EntryRun,
  filter: HistoryFilter,
  before: number,
): PlacedEntry[] {
  const found: PlacedEntry[] = [];
  for (const [index, entry] of entries.entries()) {
    const place = first + index;
    if (place < before && passes(entry, filter)) found.push({ place, entry });
  }
  return found.reverse();
}

/** The next segments that may match, the place that they reach back to, and how many entries are missing between. */
function chooseSegments(
  { segments, droppedThrough }: ClaimHistory,
  filter: HistoryFilter,
  before: number,
): { chosen: HistorySegment[]; reached: number; lost: number } {
  const mayPass = summaryTest(filter);
  const { since = -Infinity, until = Infinity } = filter;
  const chosen: HistorySegment[] = [];
  let [reached, room, lost] = [before, ENTRIES_PER_REQUEST, 0];
  for (let index = countBefore(segments, ({ first }) => first < before) - 1; ; index--) {
    const [segment, next] = [segments[index], segments[index + 1]];
    const isAskedFor = (segment?.to ?? -Infinity) <= until && (next?.from ?? Infinity) >= since;
    const gap = isAskedFor ? Math.max(0, reached - 1 - (segment?.last ?? droppedThrough)) : 0;
    if (!segment) return { chosen, reached: 0, lost: lost + gap };
    const skipped = segment.group && !mayPass(segment.group.summary) ? segment.group : undefined;
    if (skipped) index -= skipped.size - 1;
    else if (mayPass(segment.summary)) {
      room -= segment.last - segment.first + 1;
      const isFull = room < 0 || chosen.length === SEGMENTS_PER_REQUEST;
      if (isFull && chosen.length > 0) return { chosen, reached, lost };
      chosen.push(segment);
    }
    lost += gap;
    reached = (skipped ?? segment).first;
  }
}

async function read({ options }: HistoryArchive, segment: HistorySegment): Promise<EntryRun> {
  const { name, first, from, to } = segment;
  const cannot = "the relay cannot read the history of claims from its store";
  const bytes = await options.store.read(name).catch((error: unknown) => {
    throw new BusError("unavailable", `${cannot} (${messageOf(error)})`);
  });
  const entries = bytes && decodeSegment<HistoryEntry>(bytes);
  if (entries) return { first, entries };
  const wasDropped = !options.state.history.segments.includes(segment);
  if (wasDropped) return { first, entries: [] };
  throw new BusError(
    "unavailable",
    `${cannot}: the part from ${timestamp(from)} to ${timestamp(to)} is missing or damaged. ` +
      "If it stays so, leave that time out with --since or --until",
  );
}
