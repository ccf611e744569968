import { byAge, type ClaimTable, type Holding } from "../../packages/base/core/claims/index.ts";
import {
  BusError,
  boundedText,
  formatAddress,
  LIMITS,
  parseAddress,
  unquote,
} from "../../packages/base/core/index.ts";
import {
  overlaps,
  parseResource,
  type Resource,
} from "../../packages/base/core/resources/index.ts";
import type { HoldingPage, InputOf } from "../../packages/base/protocol/index.ts";
import { isCurrent, type Listed, liveClaims, rowsOf } from "./listing.ts";
import { type ClaimCall, type ClaimNeeds, tablesOf } from "./naming.ts";

const DEFAULT_ROWS = 50;

type Query = InputOf<"holdings">;

/** With no filter it visits only the rows that it answers with, and the claims that have a queue. */
export function holdings(query: Query, call: ClaimCall): HoldingPage {
  const { services } = call;
  const { offset = 0, n = DEFAULT_ROWS } = query;
  const awaited = inBothScopes(services, awaitedIn);
  const hasQueue = new Set(awaited.map(({ holding }) => holding));
  const rank = ({ holding }: Listed): number => Number(hasQueue.has(holding));
  const found = search(query, services, awaited, hasQueue);
  const candidates = found ?? [
    ...awaited,
    ...fromEachTable(services, ({ newest }) => newest.list(offset + n)).filter((one) => !rank(one)),
  ];
  candidates.sort((a, b) => rank(b) - rank(a) || byAge(b.holding, a.holding));
  const tables = [false, true].flatMap((shared) => tablesOf(services, shared));
  return {
    claims: rowsOf(candidates.slice(offset, offset + n), call),
    total: found?.length ?? tables.reduce((sum, table) => sum + table.liveCount(), 0),
  };
}

/** All that fit the query, or undefined if it has no filter. */
function search(
  query: Query,
  services: ClaimNeeds,
  awaited: Listed[],
  hasQueue: Set<Holding>,
): Listed[] | undefined {
  const { key, thread, match = "", queued } = query;
  const words = match.trim()
    ? boundedText("--match", match, LIMITS.resourceChars).split(/\s+/)
    : [];
  const tests = words.map((word) => wordTest(word, hasQueue));
  const sources: Listed[][] = [];
  if (key !== undefined) sources.push(fromEachTable(services, (table) => withKey(table, key)));
  if (thread !== undefined) sources.push(ofThread(services, thread));
  if (queued) sources.push(awaited);
  if (sources.length === 0 && tests.length === 0) return undefined;
  const [first = fromEachTable(services, (table) => [...table.holdings.values()]), ...rest] =
    sources;
  const others = rest.map((source) => new Set(source.map(({ holding }) => holding)));
  return first.filter(
    (one) => others.every((set) => set.has(one.holding)) && tests.every((test) => test(one)),
  );
}

function inBothScopes(services: ClaimNeeds, pick: (tables: ClaimTable[]) => Holding[]): Listed[] {
  return [false, true].flatMap((shared) => {
    const tables = tablesOf(services, shared);
    const live = pick(tables).filter((holding) => isCurrent(holding, tables));
    return live.map((holding) => ({ holding, tables, shared }));
  });
}

function fromEachTable(services: ClaimNeeds, pick: (table: ClaimTable) => Holding[]): Listed[] {
  return inBothScopes(services, (tables) => tables.flatMap(pick));
}

/** The holdings that somebody waits for. */
function awaitedIn(tables: ClaimTable[]): Holding[] {
  const waits = tables.flatMap(({ waitersByKey }) =>
    // Waiters for one key have the same holders, so one of each is enough.
    [...waitersByKey.keys()].flatMap((key) => waitersByKey.get(key).values().next().value ?? []),
  );
  return [...new Set(waits.flatMap((wait) => tables.flatMap((table) => table.holdersOf(wait))))];
}

function withKey(table: ClaimTable, key: string): Holding[] {
  const [holding, resource] = [table.live(key), resourceIn(key)];
  if (holding) return [holding];
  const holders = resource ? table.holdersOf(resource) : [];
  const isLongFor = longFormOf(key);
  if (holders.length > 0 || !isLongFor) return holders;
  return [...table.holdings.values()].filter((one) => isLongFor(one.key.toLowerCase()));
}

/** A shared task may be written without its server, and a path without its checkout. */
function longFormOf(typed: string): ((key: string) => boolean) | undefined {
  const short = typed.toLowerCase();
  if (/^task:[^@]+$/.test(short)) return (key) => key.startsWith(`${short}@`);
  const [, relative] = /^path:([^/~:][^:]*?)\/?$/.exec(short) ?? [];
  return relative ? (key) => key.startsWith("path:") && key.endsWith(`/${relative}`) : undefined;
}

function ofThread(services: ClaimNeeds, text: string): Listed[] {
  const { thread, server } = parseAddress(text, services.link.server);
  return [false, true].flatMap((shared) =>
    liveClaims(services, shared, formatAddress(thread, server)),
  );
}

/** A word is found in a claim or its queue. One that names a resource finds it however it was spelled. */
function wordTest(word: string, hasQueue: Set<Holding>): (listed: Listed) => boolean {
  const [resource, sought] = [resourceIn(word), unquote(word).normalize().toLowerCase()];
  const has = (text: string): boolean => text.toLowerCase().includes(sought);
  const says = ({ owner, reason }: Pick<Holding, "owner" | "reason">): boolean =>
    has(owner) || has(reason);
  return ({ holding, tables }) =>
    has(holding.key) ||
    has(holding.spelled) ||
    says(holding) ||
    (resource !== undefined && overlaps(resource, holding)) ||
    (hasQueue.has(holding) &&
      tables.some((table) => table.waitersFor(holding, holding.owner).some(says)));
}

/** Undefined for a word that is no resource, and for a path that only a file system could key. */
function resourceIn(word: string): Resource | undefined {
  try {
    const resource = parseResource(unquote(word), null);
    return "key" in resource ? resource : undefined;
  } catch (error) {
    if (error instanceof BusError) return undefined;
    throw error;
  }
}
