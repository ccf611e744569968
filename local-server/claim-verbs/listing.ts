import {
  type ClaimTable,
  type Holding,
  isTaskWait,
} from "../../packages/base/core/claims/index.ts";
import { isRemote, LIMITS } from "../../packages/base/core/index.ts";
import type { ClaimRow, InputOf } from "../../packages/base/protocol/index.ts";
import { endedClaims } from "../claims/index.ts";
import { type ClaimCall, type ClaimNeeds, placeIn, tablesOf } from "./naming.ts";
import { endedRow, liveRow } from "./views.ts";

/** A live holding, with the tables of its scope. */
export interface Listed {
  holding: Holding;
  tables: ClaimTable[];
  shared: boolean;
}

/** Past the limit of rows, the claims that ended longest ago are left out first. */
export function listClaims(input: InputOf<"claims">, call: ClaimCall): ClaimRow[] {
  const { services } = call;
  const { link } = services;
  const thread = input.mine ? call.thread() : null;
  // This also ends what is overdue, which `stale` then lists.
  const held = [false, true].flatMap((shared) => liveClaims(services, shared, thread));
  const live = input.stale ? [] : held;
  const liveRows = rowsOf(live.slice(0, LIMITS.listRows), call);
  const room = LIMITS.listRows - liveRows.length;
  const ended = endedClaims(services, input, thread, room + 1);
  const endedRows = ended.slice(0, room).toReversed().map(endedRow);

  const { program } = call.caller;
  if (live.length > liveRows.length) {
    call.notes.push(
      `${live.length - liveRows.length} more claims are held. To find one: ${program} holdings --match TEXT`,
    );
  } else if (ended.length > room) {
    call.notes.push(
      `more claims have ended; these are the latest ${room}. For the rest: ${program} history`,
    );
  }
  if (thread !== null && !input.stale) noteTaskWaits(call);
  if (link.state !== "connected" && link.state !== "off") {
    call.notes.push(
      `the relay is ${link.state === "down" ? "down" : "refusing this server"}, ${link.checkpoint.age("the shared rows are")}`,
    );
  }
  const rows = [...liveRows, ...endedRows];
  return [...rows.filter((row) => !row.shared), ...rows.filter((row) => row.shared)];
}

/** A wait for a task stands behind no holding, so no row shows it. */
function noteTaskWaits(call: ClaimCall): void {
  for (const { owner, table } of [placeIn(call, false), placeIn(call, true)]) {
    for (const { spelled } of [...table.waitersByOwner.get(owner)].filter(isTaskWait)) {
      const project = spelled.replace("task:", "");
      const unwait = `${call.caller.program} task unwait ${project}`;
      call.notes.push(`you wait for a task of ${project}. To stop: ${unwait}`);
    }
  }
}

/** Whether it is live. Where both tables have a key, the mirror is behind. */
export function isCurrent(holding: Holding, tables: ClaimTable[]): boolean {
  return tables.find((table) => table.live(holding.key))?.live(holding.key) === holding;
}

/** A scope's live holdings, oldest first. With `thread`, only those that it has or waits for. */
export function liveClaims(services: ClaimNeeds, shared: boolean, thread: string | null): Listed[] {
  const tables = tablesOf(services, shared);
  const owner = thread && shared && !isRemote(thread) ? services.shared.addressOf(thread) : thread;
  const holdingsIn = (table: ClaimTable): Iterable<Holding> => {
    if (owner === null) return table.holdings.values();
    const waits = tables.flatMap((one) => [...one.waitersByOwner.get(owner)]);
    const awaited = waits.flatMap((wait) => table.holdersOf(wait, owner));
    return new Set([...table.holdingsByOwner.get(owner), ...awaited]);
  };
  return tables
    .flatMap((table) => [...holdingsIn(table)].filter((holding) => isCurrent(holding, tables)))
    .sort((a, b) => a.token - b.token)
    .map((holding) => ({ holding, tables, shared }));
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
