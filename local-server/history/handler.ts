import type {
  HistoryEntry,
  HistoryFilter,
  PlacedEntry,
} from "../../packages/base/core/history/index.ts";
import {
  BusError,
  formatAddress,
  parseAddress,
  parseLastMoment,
  parseMoment,
  splitAddress,
  timestamp,
} from "../../packages/base/core/index.ts";
import { isSharedPath } from "../../packages/base/core/resources/index.ts";
import type { HistoryPage, HistoryRow, InputOf } from "../../packages/base/protocol/index.ts";
import type { Call, Foundation } from "../base/index.ts";
import type { Link } from "../link/index.ts";
import type { LocalHistory } from "./local-history.ts";
import { searchShared } from "./shared-history.ts";

const DEFAULT_ENTRIES = 100;

interface HistoryNeeds extends Foundation {
  link: Link;
  localHistory: LocalHistory;
}

type Query = InputOf<"history">;
type HistoryCall = Call<HistoryNeeds>;
/** The entries of one scope, newest first. Undefined if the query leaves that scope out. */
type Source = AsyncIterator<PlacedEntry, undefined> | undefined;

/**
 * Merges the two scopes' histories by time. The cursor has a place in each, so every entry is on
 * exactly one page, whatever the clocks have done and whatever has been added since.
 */
export async function history(query: Query, call: HistoryCall): Promise<HistoryPage> {
  if (query.shared && query.local) {
    throw new BusError("invalid", "pass only one of --shared and --local");
  }
  const limit = query.n ?? DEFAULT_ENTRIES;
  const filter = await filterOf(query, call);
  const [sharedBefore, localBefore = Infinity] = query.before?.split("-").map(Number) ?? [];
  // One more than the page has shows whether there is another page.
  const shared = sharedSource(query, filter, sharedBefore, limit + 1, call);
  const local = localSource(query, filter, localBefore, call);

  const entries: HistoryRow[] = [];
  let [ofShared, ofLocal] = [await take(shared), await take(local)];
  while (entries.length < limit) {
    if (ofShared && ofShared.entry.at >= (ofLocal?.entry.at ?? -Infinity)) {
      entries.push(rowOf(ofShared.entry, true));
      ofShared = await take(shared);
    } else if (ofLocal) {
      entries.push(rowOf(ofLocal.entry, false));
      ofLocal = await take(local);
    } else break;
  }
  const places = [ofShared, ofLocal].map((next) => (next ? next.place + 1 : 0));
  const before = ofShared || ofLocal ? places.join("-") : null;
  if (before) call.notes.push(`there are older entries. For those, add: --before ${before}`);
  return { entries: entries.reverse(), before };
}

async function take(source: Source): Promise<PlacedEntry | undefined> {
  return (await source?.next())?.value;
}

async function filterOf(query: Query, call: HistoryCall): Promise<HistoryFilter> {
  const now = call.services.clock.wall();
  const since = query.since === undefined ? undefined : parseMoment("--since", query.since, now);
  const until =
    query.until === undefined ? undefined : parseLastMoment("--until", query.until, now);
  if (since !== undefined && until !== undefined && since > until) {
    const times = `--since is ${timestamp(since)}, and --until is ${timestamp(until)}`;
    throw new BusError("invalid", `no time lies between the two: ${times}`);
  }
  const address = query.thread === undefined ? undefined : parseAddress(query.thread, null);
  const thread = address && formatAddress(address.thread, address.server);
  const resource =
    query.resource === undefined ? undefined : await call.resource(query.resource, query.shared);
  return { resource, thread, since, until };
}

function sharedSource(
  query: Query,
  filter: HistoryFilter,
  before: number | undefined,
  limit: number,
  call: HistoryCall,
): Source {
  if (query.local || (call.services.link.state === "off" && !query.shared)) return undefined;
  const { resource: named } = filter;
  const isOfCheckout = named?.extent && !isSharedPath(named.key);
  const resource = isOfCheckout ? named.extent?.counterpart : named;
  if (isOfCheckout && !resource) return undefined;
  return searchShared({ ...filter, resource }, before, limit, call);
}

function localSource(
  query: Query,
  filter: HistoryFilter,
  before: number,
  call: HistoryCall,
): Source {
  const { link, localHistory } = call.services;
  const address = filter.thread === undefined ? undefined : splitAddress(filter.thread);
  if (query.shared || (address?.server && address.server !== link.server)) return undefined;
  return localHistory.search({ ...filter, thread: address?.thread }, before);
}

function rowOf(entry: HistoryEntry, shared: boolean): HistoryRow {
  const { at, type, key, owner, reason, token, beganAt, cause, forced } = entry;
  return {
    ts: timestamp(at),
    event: type,
    resource: key,
    shared,
    ...splitAddress(owner),
    reason,
    token: token ?? null,
    began: beganAt === undefined ? null : timestamp(beganAt),
    cause: cause ?? null,
    forced: forced ?? null,
  };
}
