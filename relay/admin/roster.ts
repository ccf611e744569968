import { z } from "zod";
import { timestamp } from "../../packages/base/core/text.ts";
import { tokenNameOf } from "../state/former-homes.ts";
import type { SharedState } from "../state/state.ts";
import type { Term } from "../term/term.ts";

const serverRow = z.object({
  server: z.string(),
  /** Null while it is offline, as is `token_expires`. */
  connected_since: z.string().nullable(),
  token_expires: z.string().nullable(),
  /** Its tokens up to this time are refused. */
  revoked: z.string().nullable(),
  threads: z.number(),
  claims: z.number(),
  /** Messages that it has yet to store. */
  backlog: z.number(),
  /** Whether a new store grants nothing until it has connected. */
  awaited: z.boolean(),
  /** Listed only so that a standby forgets it too. */
  forgotten: z.boolean().optional(),
});
export type ServerRow = z.infer<typeof serverRow>;
export const serverRows = z.array(serverRow);

/** Every server that the store knows of, by name. */
export function roster(term: Term): ServerRow[] {
  const { state, sessions } = term;
  const awaited = awaitedBy(term);
  const rows = new Map<string, ServerRow>();
  for (const server of [...new Set([...state.servers.keys(), ...awaited])].sort()) {
    const session = sessions.get(server);
    const { revokedAt, forgotten } = state.server(server);
    rows.set(server, {
      server,
      connected_since: session ? timestamp(session.connectedAt) : null,
      token_expires: session ? timestamp(session.expiresAt) : null,
      revoked: revokedAt > 0 ? timestamp(revokedAt) : null,
      threads: 0,
      claims: 0,
      backlog: state.undelivered.get(server) ?? 0,
      awaited: awaited.includes(server),
      forgotten,
    });
  }
  const add = (address: string, column: "threads" | "claims", count: number): void => {
    const row = rows.get(tokenNameOf(address));
    if (row) row[column] += count;
  };
  const { holdingsByOwner } = state.claims;
  for (const address of state.peers.keys()) add(address, "threads", 1);
  for (const owner of holdingsByOwner.keys()) add(owner, "claims", holdingsByOwner.get(owner).size);
  return [...rows.values()];
}

/** The servers that a new store still waits for. */
export function awaitedBy(term: Term): string[] {
  const { embargo } = term.state;
  return embargo && embargo.until > term.now() ? embargo.awaited : [];
}

/** How many messages wait for their servers, in all. */
export function backlogOf({ undelivered }: SharedState): number {
  return [...undelivered.values()].reduce((sum, count) => sum + count, 0);
}
