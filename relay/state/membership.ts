import { evict } from "../../packages/base/core/claims/index.ts";
import { BusError, isJob, LONGEST_CLAIM_MS, timestamp } from "../../packages/base/core/index.ts";
import { forgetAsks } from "./asks.ts";
import { emptyMailbox, failMail } from "./mail.ts";
import { tokenNameOf } from "./records.ts";
import type { SharedState } from "./state.ts";
import type { Transaction } from "./transaction.ts";

// Which servers take part, and which of them a new store waits for.

export interface Revocation {
  server: string;
  /** Tokens issued up to this time are refused. */
  at: number;
  /** Whether its claims end now, or run to their expiry. */
  release: boolean;
  /** It has a newer token, so its mail waits for it. */
  retired?: boolean | undefined;
  /** Nothing is left of it but the refusal of its tokens, and its name is free again. */
  forgotten?: boolean | undefined;
}

export function revoke(txn: Transaction, revocation: Revocation): void {
  const { server: name, at, release, retired, forgotten } = revocation;
  const { state } = txn;
  const old = state.server(name);
  const revokedAt = Math.max(old.revokedAt, at);
  const value = forgotten ? { home: null, revokedAt, forgotten } : { ...old, revokedAt };
  txn.write({ table: "server", id: name, value });
  const { holdingsByOwner, waitersByOwner } = state.claims;
  const everyone = new Set([
    ...state.peers.keys(),
    ...holdingsByOwner.keys(),
    ...waitersByOwner.keys(),
  ]);
  const owners = [...everyone].filter((address) => tokenNameOf(address) === name);
  for (const id of owners) txn.write({ table: "peer", id, value: null });
  txn.decide((step) => evict(step, owners, "revoked", () => release));
  if (!retired) failMail(txn, name);
  if (!forgotten) return;
  emptyMailbox(txn, name);
  forgetAsks(txn, name);
  txn.write({ table: "key", id: name, value: null });
  stopAwaiting(txn, name);
  for (const [id, project] of state.projects) {
    if (project.takenBy !== name) continue;
    txn.write({ table: "project", id, value: { ...project, takenBy: null } });
  }
}

/** The revocations that were made while no relay ran, or that the store has lost. */
export function unheardRevocations(all: Revocation[], state: SharedState): Revocation[] {
  return all.filter(({ server, at }) => at > state.server(server).revokedAt);
}

/** A name with secrets is in use, so this also clears `forgotten`, which an old store may show. */
export function acceptSecrets(txn: Transaction, server: string, secrets: string[]): void {
  const { home, admittedAt, revokedAt } = txn.state.server(server);
  txn.write({ table: "server", id: server, value: { home, admittedAt, revokedAt, secrets } });
}

/** For a store that has missed some of what the `awaited` servers did, new secrets included. */
export function beginGracePeriod(txn: Transaction, awaited: string[]): void {
  if (awaited.length === 0) return;
  for (const server of awaited.filter((name) => !isJob(name))) acceptSecrets(txn, server, []);
  txn.write({ table: "grace", id: "", value: { awaited, until: txn.now + LONGEST_CLAIM_MS } });
}

/** Stops waiting for `server`, or for everyone when it is null. */
export function stopAwaiting(txn: Transaction, server: string | null): void {
  const { grace } = txn.state;
  if (!grace) return;
  const awaited = grace.awaited.filter((name) => server !== null && name !== server);
  txn.write({ table: "grace", id: "", value: awaited.length > 0 ? { ...grace, awaited } : null });
}

export function isInGracePeriod({ state, now }: Pick<Transaction, "state" | "now">): boolean {
  return (state.grace?.until ?? now) > now;
}

export function refuseInGracePeriod(txn: Transaction): void {
  const { grace } = txn.state;
  if (!grace || !isInGracePeriod(txn)) return;
  const machines = grace.awaited.filter((name) => !isJob(name));
  if (machines.length === 0) {
    const why =
      "the relay's store was replaced, and jobs may still count on claims from the old one";
    throw new BusError("unavailable", `${why}. Shared claims resume within 30 s`);
  }
  throw new BusError(
    "unavailable",
    `the relay's store was replaced, and threads on ${machines.join(", ")} may still count ` +
      `on claims from the old one. Shared claims resume when those servers reconnect, at ` +
      `${timestamp(grace.until)}, or when the operator runs: bus relay resume`,
  );
}
