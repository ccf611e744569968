import { evict, holdingChange } from "../../packages/base/core/claims/index.ts";
import { serverOf } from "../../packages/base/core/index.ts";
import type { CloseReason, Hello } from "../../packages/base/protocol/index.ts";
import { asFormerOwner, type SharedState, type Transaction, tokenNameOf } from "../state/index.ts";

// A token says which name a home may ask for. A secret says that it is the home that has the name.

/** A hello cannot raise a counter past these, so no server can use up its range. */
const HIGHEST_TOKEN = 8e15;
const HIGHEST_NUMBER = 2 ** 40;

/** A home that asks for a name. */
export interface Applicant extends Pick<Hello, "home" | "seen"> {
  server: string;
  /** Its last secret for the name. Until it has been given one, its id serves. */
  secret: string;
  /** It says that it has had the name, and has not been refused it since. */
  hadName: boolean;
}

export function applicantOf(
  { home, seen, secrets }: Hello,
  space: string,
  server: string,
): Applicant {
  const secret = secrets.find((one) => one.space === space && one.server === server)?.secret;
  return { server, home, seen, secret: secret ?? home, hadName: secret !== undefined };
}

export function revokedRefusal(state: SharedState, server: string): CloseReason {
  const owners = [...state.claims.holdingsByOwner.keys()];
  const holdsNothing = !owners.some((owner) => tokenNameOf(owner) === server);
  return { cause: "revoked", message: `the token of ${server} was revoked`, holdsNothing };
}

/** Whether the name is free, or the applicant's as far as this store can tell. */
export function isEntitled(state: SharedState, { server, secret, hadName }: Applicant): boolean {
  const secrets = state.secretsOf(server);
  if (secrets === undefined) return true;
  return secrets.length === 0 ? hadName : secrets.includes(secret);
}

export function takenRefusal(state: SharedState, { server, home, secret }: Applicant): CloseReason {
  const message =
    state.server(server).home === home
      ? `a copy of this home has the name ${server}, or this home has been connected to a copy of the relay`
      : `another home has the name ${server}`;
  return { cause: "name_taken", message, spentSecret: secret };
}

/** Gives the applicant the name, and keeps the counters above all that it has seen. */
export function admit(txn: Transaction, applicant: Applicant): void {
  const { state } = txn;
  const { server, home, secret, seen } = applicant;
  const old = state.server(server);
  const entitled = isEntitled(state, applicant);
  if (old.home !== null && !(entitled && old.home === home)) setClaimsAside(txn, server);
  const secrets = (entitled ? state.secretsOf(server) : undefined) ?? [secret];
  txn.write({ table: "server", id: server, value: { home, secrets, revokedAt: old.revokedAt } });
  state.claims.lastToken = Math.max(state.claims.lastToken, Math.min(seen.token, HIGHEST_TOKEN));
  state.lastNumber = Math.max(state.lastNumber, Math.min(seen.number, HIGHEST_NUMBER));
}

/** Passes the claims of the home that had the name to owners that the new home cannot act as. */
function setClaimsAside(txn: Transaction, server: string): void {
  const { holdings, waitersByOwner } = txn.state.claims;
  // The former home cannot hear of a grant, so its waits end.
  const waiting = [...waitersByOwner.keys()].filter((owner) => serverOf(owner) === server);
  txn.decide((step) => evict(step, waiting, "left", () => false));
  for (const holding of [...holdings.values()]) {
    if (serverOf(holding.owner) !== server) continue;
    const owner = asFormerOwner(holding.owner, txn.now);
    txn.write(holdingChange(holding.key, { ...holding, owner }));
  }
}
