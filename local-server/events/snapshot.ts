import type { Holding } from "../../packages/core/claims/records.ts";
import type { ClaimTable } from "../../packages/core/claims/table.ts";
import { LIMITS } from "../../packages/core/limits.ts";
import { timestamp } from "../../packages/core/text.ts";
import type { InputOf } from "../../packages/protocol/catalogue.ts";
import type { Snapshot } from "../../packages/protocol/operations/events.ts";
import type { Call } from "../call.ts";
import { liveHoldings, rowAmong } from "../claims/listing.ts";
import { countMessages, openAsks } from "../messages/queries.ts";
import { toRow } from "../messages/rows.ts";
import { peerRows } from "../shared/handlers.ts";

interface Listed {
  holding: Holding;
  scope: ClaimTable[];
  awaited: boolean;
}

function inOrder(a: Listed, b: Listed): number {
  return Number(b.awaited) - Number(a.awaited) || b.holding.token - a.holding.token;
}

/** How many claims match, and those of them that may be among the first `n`. */
function claimsIn(
  scope: ClaimTable[],
  match: string,
  n: number | undefined,
): { count: number; first: Listed[] } {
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
    .filter((holding, place) => n === undefined || place < n || awaited.has(holding))
    .map((holding) => ({ holding, scope, awaited: awaited.has(holding) }));
  return { count: newestFirst.length, first };
}

/** It never waits, which is what makes it the state as of one event. */
export function snapshot({ match = "", n }: InputOf<"snapshot">, call: Call): Snapshot {
  const { services } = call;
  const { streams, shared, link, store, clock } = services;
  const local = [services.claims.catchUp()];
  const scopes = [local, [shared.own.catchUp(), shared.mirror.table]];
  const matched = scopes.map((scope) => claimsIn(scope, match.trim().toLowerCase(), n));
  const claims = matched.flatMap(({ first }) => first).sort(inOrder);
  const limit = n ?? LIMITS.listRows;
  const latest = streams.latest.list(limit);
  streams.events.chunks.write();
  return {
    stream_id: streams.events.chunks.head,
    ts: timestamp(clock.wall()),
    server: link.server,
    relay: { url: link.url, state: link.state, why: link.trouble?.message ?? null },
    claims: claims
      .slice(0, n)
      .map(({ holding, scope }) => rowAmong(scope, holding, scope !== local)),
    peers: peerRows(services, call.caller.thread),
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
