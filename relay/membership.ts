import type { Eviction } from "../packages/core/claims/records.ts";
import { evict } from "../packages/core/claims/rules.ts";
import { LONGEST_CLAIM_MS } from "../packages/core/duration.ts";
import { BusError } from "../packages/core/errors.ts";
import { timestamp } from "../packages/core/text.ts";
import type { Hello, RequestOf } from "../packages/protocol/link.ts";
import type { Peer } from "../packages/protocol/records.ts";
import { changeHome, tokenNameOf } from "./former-homes.ts";
import type { Transaction } from "./transaction.ts";

// Which servers and threads take part, and what follows when that changes.

/** No server's word raises a counter past these, which leave it more room than it can ever use. */
const HIGHEST_TOKEN = 8e15;
const HIGHEST_NUMBER = 2 ** 40;

/** Starts a server's next epoch, and keeps the counters above all that it has seen. */
export function admit(txn: Transaction, name: string, { home, seen }: Hello): void {
  const { state } = txn;
  const old = state.server(name);
  if (old.home !== null && old.home !== home) changeHome(txn, name, old.home, home);
  txn.write({ table: "server", id: name, value: { ...old, home, epoch: old.epoch + 1 } });
  state.claims.lastToken = Math.max(state.claims.lastToken, Math.min(seen.token, HIGHEST_TOKEN));
  state.lastNumber = Math.max(state.lastNumber, Math.min(seen.number, HIGHEST_NUMBER));
}

export function join(
  txn: Transaction,
  address: string,
  { description, activity }: RequestOf<"join">,
): Peer {
  const joinedAt = txn.state.peers.get(address)?.joinedAt ?? txn.now;
  const peer = { address, description, activity, joinedAt };
  txn.write({ table: "peer", id: address, value: peer });
  return peer;
}

/** Returns how many claims that released. */
export function leave(txn: Transaction, address: string, cause: Eviction): number {
  if (txn.state.peers.has(address)) txn.write({ table: "peer", id: address, value: null });
  return txn.decide((step) => evict(step, [address], cause));
}

export function revoke(txn: Transaction, name: string, revokedAt: number, release: boolean): void {
  const { state } = txn;
  const old = state.server(name);
  txn.write({
    table: "server",
    id: name,
    value: { ...old, revokedAt: Math.max(old.revokedAt, revokedAt) },
  });
  const { holdingsByOwner, waitersByOwner } = state.claims;
  const everyone = new Set([
    ...state.peers.keys(),
    ...holdingsByOwner.keys(),
    ...waitersByOwner.keys(),
  ]);
  const owners = [...everyone].filter((address) => tokenNameOf(address) === name);
  for (const id of owners) txn.write({ table: "peer", id, value: null });
  txn.decide((step) => evict(step, owners, "revoked", () => release));
}

export function imposeEmbargo(txn: Transaction, awaited: string[]): void {
  if (awaited.length === 0) return;
  txn.write({ table: "embargo", id: "", value: { awaited, until: txn.now + LONGEST_CLAIM_MS } });
}

/** Stops waiting for `server`, or for everyone when it is null. */
export function easeEmbargo(txn: Transaction, server: string | null): void {
  const { embargo } = txn.state;
  if (!embargo) return;
  const awaited = embargo.awaited.filter((name) => server !== null && name !== server);
  txn.write({
    table: "embargo",
    id: "",
    value: awaited.length > 0 ? { ...embargo, awaited } : null,
  });
}

export function requireNoEmbargo({ state: { embargo }, now }: Transaction): void {
  if (!embargo || embargo.until <= now) return;
  throw new BusError(
    "unavailable",
    `the relay's store was replaced, and threads on ${embargo.awaited.join(", ")} may still count ` +
      `on claims from the old one. Shared claims resume when those servers reconnect, at ` +
      `${timestamp(embargo.until)}, or when the operator runs: bus relay resume`,
  );
}
