import type { Holding } from "../../packages/core/claims/records.ts";
import { type ClaimTable, HISTORY_MS } from "../../packages/core/claims/table.ts";
import type { InputOf } from "../../packages/protocol/catalogue.ts";
import type { ClaimRow } from "../../packages/protocol/operations/claims.ts";
import type { Call } from "../call.ts";
import type { Services } from "../services.ts";
import { endedClaims } from "./history.ts";
import { endedRow, liveRow } from "./views.ts";

export function listClaims(
  { mine, stale = false, all }: InputOf<"claims">,
  call: Call,
): ClaimRow[] {
  const { services } = call;
  const { store, clock, link, shared } = services;
  const thread = mine ? call.thread() : null;
  services.claims.catchUp();
  const [local, sharedRows] = stale
    ? [[], []]
    : [liveLocalRows(services, thread), liveSharedRows(services, thread)];
  const ended = endedClaims(store, all ? 0 : clock.wall() - HISTORY_MS, thread, stale);
  const endedIn = (scope: boolean): ClaimRow[] =>
    ended.filter((claim) => claim.shared === scope).map(endedRow);
  if (link.state !== "connected" && link.state !== "off") {
    call.notes.push(
      `the relay is ${link.state === "down" ? "down" : "refusing this server"}, ${shared.mirror.age("the shared rows are")}`,
    );
  }
  return [...local, ...endedIn(false), ...sharedRows, ...(stale || all ? endedIn(true) : [])];
}

function liveLocalRows({ claims }: Services, thread: string | null): ClaimRow[] {
  return liveRows([claims.catchUp()], thread, false);
}

function liveSharedRows({ shared }: Services, thread: string | null): ClaimRow[] {
  return liveRows(
    [shared.own.catchUp(), shared.mirror.table],
    thread && shared.addressOf(thread),
    true,
  );
}

function liveRows(tables: ClaimTable[], owner: string | null, shared: boolean): ClaimRow[] {
  return (owner === null ? liveHoldings(tables) : holdingsInvolving(tables, owner))
    .sort((a, b) => a.token - b.token)
    .map((holding) => rowAmong(tables, holding, shared));
}

/** Where two tables have one key, the first is the newer. */
export function liveHoldings(tables: ClaimTable[]): Holding[] {
  const found: Holding[] = [];
  for (const [index, table] of tables.entries()) {
    const newer = tables.slice(0, index);
    for (const holding of table.holdings.values()) {
      if (!holding.lapsed && !newer.some((one) => one.live(holding.key))) found.push(holding);
    }
  }
  return found;
}

/** What `owner` holds or waits for. */
function holdingsInvolving(tables: ClaimTable[], owner: string): Holding[] {
  const awaited = tables.flatMap((table) => [...table.waitersByOwner.get(owner)]);
  const holdingsIn = (table: ClaimTable): Holding[] => [
    ...table.holdingsByOwner.get(owner),
    ...awaited.flatMap((wait) => table.holdersOf(wait, owner)),
  ];
  const byKey = new Map(
    tables
      .toReversed()
      .flatMap(holdingsIn)
      .map((holding) => [holding.key, holding]),
  );
  return [...byKey.values()];
}

export function rowAmong(tables: ClaimTable[], holding: Holding, shared: boolean): ClaimRow {
  const waiters = tables.flatMap((table) => table.waitersFor(holding, holding.owner));
  return liveRow(
    holding,
    waiters.sort((a, b) => a.ticket - b.ticket),
    shared,
  );
}
