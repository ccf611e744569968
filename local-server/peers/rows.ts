import { timestamp } from "../../packages/base/core/index.ts";
import type { PeerRow } from "../../packages/base/protocol/index.ts";
import type { Threads } from "../base/index.ts";
import type { LocalClaims } from "../claims/index.ts";
import type { Link } from "../link/index.ts";
import type { SharedView } from "../shared-claims/index.ts";
import type { BareRow, PeerList } from "./peer-list.ts";

const HOLDS_SHOWN = 20;

export interface PeerRowNeeds {
  threads: Threads;
  link: Link;
  peers: PeerList;
  claims: LocalClaims;
  shared: SharedView;
}

/** The peers, and then this server's threads that took a role while it had no relay. */
export function reachableRows(needs: PeerRowNeeds, caller: string | null): BareRow[] {
  const { threads, link, peers } = needs;
  const unjoined = threads
    .list()
    .filter(({ roles, description }) => roles.length > 0 && description === null)
    .map(({ name, addedAt, activity, capabilities, roles }) => ({
      address: name,
      thread: name,
      server: link.server ?? "",
      description: "",
      joined: timestamp(addedAt),
      online: true,
      activity,
      capabilities,
      roles,
      you: name === caller,
    }));
  return [...peers.rows(caller), ...unjoined];
}

/** Adds each thread's shared holdings and, for one of this server, its local ones. */
export function withHolds({ link, claims, shared }: PeerRowNeeds, rows: BareRow[]): PeerRow[] {
  const [local, own] = [claims.catchUp(), shared.own.catchUp()];
  return rows.map((row) => {
    const { address, thread, server } = row;
    const held =
      server === (link.server ?? "")
        ? [own.holdingsByOwner.get(link.addressOf(thread)), local.holdingsByOwner.get(thread)]
        : [shared.mirror.table.holdingsByOwner.get(address)];
    const holds: string[] = [];
    for (const holdings of held) {
      for (const { key } of holdings) {
        if (holds.length === HOLDS_SHOWN) break;
        holds.push(key);
      }
    }
    return { ...row, holds, holds_count: held.reduce((sum, { size }) => sum + size, 0) };
  });
}
