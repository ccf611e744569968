import {
  type ClaimTable,
  HISTORY_MS,
  type Holding,
} from "../../packages/base/core/claims/index.ts";
import { LIMITS } from "../../packages/base/core/index.ts";
import type { ClaimRow, InputOf } from "../../packages/base/protocol/index.ts";
import { endedClaims } from "../claims/index.ts";
import type { ClaimCall } from "./naming.ts";
import { endedRow, liveRow } from "./views.ts";

/** A live holding, with the tables of its scope. */
export interface Listed {
  holding: Holding;
  tables: ClaimTable[];
  shared: boolean;
}

/** Past the limit of rows, the claims that ended longest ago are left out first. */
export function listClaims(
  { mine, stale = false, all = false }: InputOf<"claims">,
  call: ClaimCall,
): ClaimRow[] {
  const { store, clock, link, claims, shared } = call.services;
  const thread = mine ? call.thread() : null;
  const [localTables, sharedTables] = [
    [claims.catchUp()],
    [shared.own.catchUp(), shared.mirror.table],
  ];
  const live = stale
    ? []
    : [
        ...liveIn(localTables, thread, false),
        ...liveIn(sharedTables, thread && shared.addressOf(thread), true),
      ];
  const liveRows = rowsOf(live.slice(0, LIMITS.listRows), call);
  const room = LIMITS.listRows - liveRows.length;
  const since = all ? 0 : clock.wall() - HISTORY_MS;
  const filter = { since, thread, expiredOnly: stale, localOnly: !stale && !all };
  const ended = endedClaims(store, filter, room + 1);
  const endedRows = ended.slice(0, room).toReversed().map(endedRow);

  const { program } = call.caller;
  if (live.length > liveRows.length) {
    call.notes.push(
      `${live.length - liveRows.length} more claims are held. To find one: ${program} snapshot --match TEXT`,
    );
  } else if (ended.length > room) {
    call.notes.push(
      `more claims have ended; these are the latest ${room}. For the rest: ${program} events --type bus.claim.ended`,
    );
  }
  if (link.state !== "connected" && link.state !== "off") {
    call.notes.push(
      `the relay is ${link.state === "down" ? "down" : "refusing this server"}, ${link.checkpoint.age("the shared rows are")}`,
    );
  }
  const rows = [...liveRows, ...endedRows];
  return [...rows.filter((row) => !row.shared), ...rows.filter((row) => row.shared)];
}

function liveIn(tables: ClaimTable[], owner: string | null, shared: boolean): Listed[] {
  return (owner === null ? liveHoldings(tables) : holdingsInvolving(tables, owner))
    .sort((a, b) => a.token - b.token)
    .map((holding) => ({ holding, tables, shared }));
}

/** The live holdings of all `tables`. Where two have the same key, the earlier table is right. */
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

/** A wait for a directory is listed under each claim in it, so the waiters have a limit too. */
export function rowsOf(listed: Listed[], call: ClaimCall): ClaimRow[] {
  let room: number = LIMITS.listRows;
  let isCut = false;
  const rows = listed.map(({ holding, tables, shared }) => {
    const most = Math.max(room, 1);
    const waiters = tables
      .flatMap((table) => table.waitersFor(holding, holding.owner, most + 1))
      .sort((a, b) => a.ticket - b.ticket);
    isCut ||= waiters.length > most;
    room -= waiters.length;
    return liveRow(holding, waiters.slice(0, most), shared);
  });
  if (isCut) {
    call.notes.push(
      `some wait lists are cut short. For a whole one: ${call.caller.program} lease RESOURCE`,
    );
  }
  return rows;
}
