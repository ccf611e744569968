import { LIMITS, timestamp } from "../packages/base/core/index.ts";
import type { InputOf, Snapshot } from "../packages/base/protocol/index.ts";
import type { Call } from "./base/index.ts";
import { holdings, tablesOf } from "./claim-verbs/index.ts";
import { countMessages, openAsks, toRow } from "./messages/index.ts";
import { reachableRows, withHolds } from "./peers/index.ts";
import { relayStatus } from "./server-handlers.ts";
import type { Services } from "./services.ts";

/** It never waits, which is what makes it the state as of one event. */
export function snapshot({ match, n }: InputOf<"snapshot">, call: Call<Services>): Snapshot {
  const { services } = call;
  const { streams, link, store, clock } = services;
  const limit = n ?? LIMITS.listRows;
  const { claims, total } = holdings({ match, n: limit }, call);
  const tables = [false, true].flatMap((shared) => tablesOf(services, shared));
  const latest = streams.latest.list(limit);
  return {
    stream_id: streams.events.table.head,
    ts: timestamp(clock.wall()),
    server: link.server,
    relay: relayStatus(link),
    claims,
    peers: withHolds(
      services,
      reachableRows(services, call.caller.thread).slice(0, LIMITS.listRows),
    ),
    asks: openAsks(store, Number.MAX_SAFE_INTEGER, call.confinedTo, limit).map(toRow),
    latest,
    counts: {
      claims: total,
      waiters: tables.reduce((sum, table) => sum + table.waiters.size, 0),
      asks: countMessages(store).unanswered,
      latest: streams.latest.count,
      dead_letters: streams.deadLetters.count,
    },
  };
}
