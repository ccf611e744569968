import { BusError } from "../../packages/base/core/errors.ts";
import type { Credential } from "../../packages/base/protocol/token.ts";
import type { Term } from "../term/term.ts";

// A connected server shows a new token twice: to have it checked, and, once it has stored it, to
// retire the older ones. So it always has a token that works, and its connection never ends.

export function requireUsableBy(server: string, fresh: Credential, term: Term): void {
  if (fresh.server !== server) {
    throw new BusError("unauthorized", `the token is for ${fresh.server}, and not for ${server}`);
  }
  if (fresh.issuedAt <= term.state.server(server).revokedAt) {
    throw new BusError("unauthorized", `the token of ${server} was revoked`);
  }
}

/** Refuses the server's tokens up to `at` from now on. Unlike a revocation it ends nothing. */
export function retireTokens(term: Term, server: string, at: number): Promise<void> {
  return term.run((txn) => {
    const old = txn.state.server(server);
    if (at > old.revokedAt) {
      txn.write({ table: "server", id: server, value: { ...old, revokedAt: at } });
    }
  });
}
