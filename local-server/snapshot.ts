import type { ClaimTable, Holding } from "../packages/base/core/claims/index.ts";
import { LIMITS, timestamp } from "../packages/base/core/index.ts";
import type { InputOf, Snapshot } from "../packages/base/protocol/index.ts";
import type { Call } from "./base/index.ts";
import { type Listed, liveHoldings, rowsOf } from "./claim-verbs/index.ts";
import { countMessages, openAsks, toRow } from "./messages/index.ts";
import type { Services } from "./services.ts";

interface Ranked extends Listed {
  awaited: boolean;
}

function inOrder(a: Ranked, b: Ranked): number {
  return Number(b.awaited) - Number(a.awaited) || b.holding.token - a.holding.token;
}

/** How many claims match, and those of them that may be among the first `n`. */
function claimsIn(
  scope: ClaimTable[],
  shared: boolean,
  match: string,
  n: number,
): { count: number; first: Ranked[] } {
  // Waiters for one key have the same holders, so one of each is enough.
  const waiters = new Map(
    scope.flatMap((table) => [...table.waiters.values()]).map((waiter) => [waiter.key, waiter]),
  );
  const awaited = new Set(
    [...waiters.values()].flatMap((waiter) => scope.flatMap((table) => table.holdersOf(waiter))),
  );
  const matches = ({ key, spelled, owner, reason }: Holding): boolean =>
    `${key}\n${spelled}\n${owner}\n${reason}`.toLowerCase().includes(match);
  const live = liveHoldings(scope);
  const newestFirst = (match === "" ? live : live.filter(matches)).sort(
    (a, b) => b.token - a.token,
  );
  const first = newestFirst
    .filter((holding, place) => place < n || awaited.has(holding))
    .map((holding) => ({ holding, tables: scope, shared, awaited: awaited.has(holding) }));
  return { count: newestFirst.length, first };
}

/** It never waits, which is what makes it the state as of one event. */
export function snapshot({ match = "", n }: InputOf<"snapshot">, call: Call<Services>): Snapshot {
  const { services } = call;
  const { streams, shared, link, store, clock } = services;
  const local = [services.claims.catchUp()];
  const scopes = [local, [shared.own.catchUp(), shared.mirror.table]];
  const limit = n ?? LIMITS.listRows;
  const matched = scopes.map((scope) =>
    claimsIn(scope, scope !== local, match.trim().toLowerCase(), limit),
  );
  const claims = matched
    .flatMap(({ first }) => first)
    .sort(inOrder)
    .slice(0, limit);
  const latest = streams.latest.list(limit);
  return {
    stream_id: streams.events.table.head,
    ts: timestamp(clock.wall()),
    server: link.server,
    relay: {
      url: link.url,
      state: link.state,
      why: link.trouble?.message ?? null,
      cause: link.trouble?.cause ?? null,
    },
    claims: rowsOf(claims, call),
    peers: services.peers.rows(call.caller.thread).slice(0, LIMITS.listRows),
    asks: openAsks(store, Number.MAX_SAFE_INTEGER, null, limit).map(toRow),
    latest,
    counts: {
      claims: matched.reduce((sum, { count }) => sum + count, 0),
      waiters: scopes.flat().reduce((sum, table) => sum + table.waiters.size, 0),
      asks: countMessages(store).unanswered,
      latest: streams.latest.count,
      dead_letters: streams.deadLetters.count,
    },
  };
}
