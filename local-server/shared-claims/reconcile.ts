import type { Holding, Waiter } from "../../packages/base/core/claims/records.ts";
import { serverOf, threadOf } from "../../packages/base/core/names.ts";
import type { LinkRequest } from "../../packages/base/protocol/link-requests.ts";
import type { Peer, PublicChange } from "../../packages/base/protocol/records.ts";
import type { Thread } from "../base/threads.ts";
import type { OwnClaims } from "./own-claims.ts";

/**
 * Brings this server's claims and the relay's state into agreement after a gap. The relay is right
 * about what was gained or lost, and this server about what its threads still want. Returns the
 * requests that tell the relay so, which must go before any other.
 */
export function reconcile(
  server: string,
  atRelay: PublicChange[],
  own: OwnClaims,
  threads: Thread[],
): LinkRequest[] {
  const holdings = new Map<number, Holding>();
  const waiters = new Map<number, Waiter>();
  const peers = new Map<string, Peer>();
  for (const { table, value } of atRelay) {
    if (!value || serverOf("owner" in value ? value.owner : value.address) !== server) continue;
    if (table === "holding") holdings.set(value.token, value);
    else if (table === "waiter") waiters.set(value.ticket, value);
    else peers.set(threadOf(value.address), value);
  }

  for (const stored of [...own.table.holdings.values()]) {
    const holding = take(holdings, stored.token);
    if (!holding) own.end(stored, "vanished");
    else if (holding.expiresAt !== stored.expiresAt) own.hold(holding);
  }
  const grants = new Map([...holdings.values()].map((holding) => [holding.ticket, holding]));
  for (const stored of [...own.table.waiters.values()]) {
    const waiter = take(waiters, stored.ticket);
    const granted = take(holdings, grants.get(stored.ticket)?.token ?? 0);
    if (waiter) own.wait(waiter);
    else if (granted) own.hold(granted, "granted");
    else own.dequeue(stored, "vanished");
  }

  // Waits go first, or withdrawing a holding could grant it to another orphan.
  const requests = [...waiters.values(), ...holdings.values()].map(
    ({ owner, key }): LinkRequest => ({ op: "withdraw", thread: threadOf(owner), key }),
  );
  for (const { name: thread, description, activity } of threads) {
    if (description === null) continue;
    const peer = take(peers, thread);
    if (peer?.description !== description || peer.activity !== activity) {
      requests.push({ op: "join", thread, description, activity });
    }
  }
  // One whose join went unanswered may still count on a claim that needs no join.
  for (const thread of peers.keys()) requests.push({ op: "unlist", thread });
  return requests;
}

function take<K, V>(map: Map<K, V>, key: K): V | undefined {
  const value = map.get(key);
  map.delete(key);
  return value;
}
