import * as z from "zod";
import {
  HISTORY_TYPES,
  type HistoryEntry,
  type HistoryFilter,
  type HistorySummary,
  type PlacedEntry,
  passes,
  summarise,
  summaryTest,
} from "../../packages/base/core/history/index.ts";
import { extent, force, parseJson } from "../../packages/base/protocol/index.ts";
import { takeTurns } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { blockAround, type EntryRow, type Stream } from "../events/index.ts";

const TYPES = new Map(HISTORY_TYPES.map((type) => [`bus.claim.${type}`, type]));

const claimPayload = z.object({
  holder: z.string().optional(),
  waiter: z.string().optional(),
  reason: z.string(),
  extent: extent.optional(),
  token: z.number().optional(),
  claimed_ms: z.number().optional(),
  joined_ms: z.number().optional(),
  cause: z.string().optional(),
  forced: force.optional(),
});

/** The history of this server's local claims, read from its events. An entry's place is its event's id. */
export class LocalHistory {
  /** Of each full block that a query has read, by its first id. No claim pays for making them. */
  private readonly summaries = new Map<number, HistorySummary>();

  constructor(
    private readonly base: Foundation,
    private readonly events: Stream,
  ) {}

  /** What passes `filter` and comes before the place `before`, newest first. */
  async *search(filter: HistoryFilter, before: number): AsyncGenerator<PlacedEntry, undefined> {
    const { table } = this.events;
    const mayPass = summaryTest(filter);
    this.forgetDropped();
    for (let id = Math.min(before - 1, table.head); id > table.dropped; ) {
      const [first, last] = blockAround(id);
      const summary = this.summaries.get(first);
      const newest = id;
      id = table.idBefore(first);
      if (summary && !mayPass(summary)) continue;
      const block = this.read(first, last);
      if (!summary && last <= table.head) {
        this.summaries.set(first, summarise(block.map(({ entry }) => entry)));
      }
      yield* block.filter(({ place, entry }) => place <= newest && passes(entry, filter));
      await takeTurns(this.base.clock);
    }
  }

  private read(first: number, last: number): PlacedEntry[] {
    const { table } = this.events;
    return table.readMatching(first, last, "bus.claim.*", '"shared":false').flatMap((row) => {
      const entry = entryOf(row);
      return entry ? { place: row.id, entry } : [];
    });
  }

  private forgetDropped(): void {
    const [firstKept] = blockAround(this.events.table.dropped + 1);
    for (const first of this.summaries.keys()) if (first < firstKept) this.summaries.delete(first);
  }
}

function entryOf({ at, type: event, ref: key, payload }: EntryRow): HistoryEntry | undefined {
  const type = TYPES.get(event);
  if (type === undefined || key === null) return undefined;
  const said = parseJson(claimPayload, payload, "a stored event");
  const { holder, waiter, reason, token, cause, forced } = said;
  const beganAt = cause === undefined ? undefined : (said.claimed_ms ?? said.joined_ms);
  // The events of format 1 do not say what a path was.
  const extent = said.extent ?? (key.startsWith("path:") ? { shape: "absent" } : undefined);
  const owner = holder ?? waiter ?? "";
  return { at, type, key, extent, owner, reason, token, beganAt, cause, forced };
}
