import type { ClaimTable, Holding } from "../packages/base/core/claims/index.ts";
import { LIMITS, timestamp } from "../packages/base/core/index.ts";
import type { InputOf, Snapshot } from "../packages/base/protocol/index.ts";
import type { Call } from "./base/index.ts";
import { type Listed, liveClaims, rowsOf, tablesOf } from "./claim-verbs/index.ts";
import { countMessages, openAsks, toRow } from "./messages/index.ts";
import { relayStatus } from "./server-handlers.ts";
import type { Services } from "./services.ts";

/** The holdings that somebody waits for. */
function awaitedIn(tables: ClaimTable[]): Holding[] {
  // Waiters for one key have the same holders, so one of each is enough.
  const waiters = tables.flatMap((table) => [...table.waiters.values()]);
  const byKey = new Map(waiters.map((waiter) => [waiter.key, waiter]));
  return [...byKey.values()].flatMap((wait) => tables.flatMap((table) => table.holdersOf(wait)));
}

/** It never waits, which is what makes it the state as of one event. */
export function snapshot({ match = "", n }: InputOf<"snapshot">, call: Call<Services>): Snapshot {
  const { services } = call;
  const { streams, link, store, clock } = services;
  const limit = n ?? LIMITS.listRows;
  const sought = match.trim().toLowerCase();
  const matches = ({ holding: { key, spelled, owner, reason } }: Listed): boolean =>
    sought === "" || `${key}\n${spelled}\n${owner}\n${reason}`.toLowerCase().includes(sought);
  const scopes = [false, true].map((shared) => tablesOf(services, shared));
  const live = [false, true]
    .flatMap((shared) => liveClaims(services, shared, null))
    .filter(matches);
  const awaited = new Set(scopes.flatMap(awaitedIn));
  const rank = ({ holding }: Listed): number => Number(awaited.has(holding));
  live.sort((a, b) => rank(b) - rank(a) || b.holding.token - a.holding.token);
  const latest = streams.latest.list(limit);
  return {
    stream_id: streams.events.table.head,
    ts: timestamp(clock.wall()),
    server: link.server,
    relay: relayStatus(link),
    claims: rowsOf(live.slice(0, limit), call),
    peers: services.peers.rows(call.caller.thread).slice(0, LIMITS.listRows),
    asks: openAsks(store, Number.MAX_SAFE_INTEGER, call.confinedTo, limit).map(toRow),
    latest,
    counts: {
      claims: live.length,
      waiters: scopes.flat().reduce((sum, table) => sum + table.waiters.size, 0),
      asks: countMessages(store).unanswered,
      latest: streams.latest.count,
      dead_letters: streams.deadLetters.count,
    },
  };
}
