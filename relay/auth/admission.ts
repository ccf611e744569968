import { evict, holdingChange } from "../../packages/base/core/claims/index.ts";
import { serverOf } from "../../packages/base/core/index.ts";
import { type CloseReason, grantedAt, type Hello } from "../../packages/base/protocol/index.ts";
import { asFormerOwner, type SharedState, type Transaction, tokenNameOf } from "../state/index.ts";
import { nounFor, type Verified } from "./tokens.ts";

// A token says which name a home may ask for. A secret says that it is the home that has the name.

/** A hello cannot raise a counter past these, so no server can use up its range. */
const HIGHEST_TOKEN = 8e15;
const HIGHEST_NUMBER = 2 ** 40;

/** A home that asks for a name. */
export interface Applicant extends Pick<Hello, "home" | "seen"> {
  server: string;
  credential: Verified;
  /** Its last secret for the name. Until it has been given one, its id serves. */
  secret: string;
  /** It says that it has had the name, and has not been refused it since. */
  hadName: boolean;
}

export function applicantOf(
  { home, seen, secrets }: Hello,
  space: string,
  credential: Verified,
): Applicant {
  const { server } = credential;
  const secret = secrets.find((one) => one.space === space && one.server === server)?.secret;
  return { server, credential, home, seen, secret: secret ?? home, hadName: secret !== undefined };
}

const USED = "the invite has been used, and works only once";
const VOID = "the invite has been used or revoked, or a newer one has taken its place";

/** Why a token whose signature is good does not let the applicant in, if it does not. */
export function tokenRefusal(
  state: SharedState,
  applicant: Applicant,
  keyInUse: string,
): CloseReason | undefined {
  const { server, credential, secret } = applicant;
  const { home, revokedAt, admittedAt = 0 } = state.server(server);
  const isRevoked = credential.issuedAt <= revokedAt;
  if (credential.use === "once") {
    // The home that used it may try again, until it has stored its own token and retired this one.
    const mayRetry = !isRevoked && home === applicant.home && isEntitled(state, applicant);
    if (admittedAt === grantedAt(credential) && !mayRetry) return { cause: "token", message: USED };
    if (isRevoked || admittedAt > grantedAt(credential)) return { cause: "token", message: VOID };
  }
  if (isRevoked) return revokedRefusal(state, server);
  if (credential.key === keyInUse) return undefined;
  // Anyone may have a replaced key. So its token counts only beside the secret of the name's home.
  const hasSecret = state.secretsOf(server)?.includes(secret);
  return hasSecret && wasAdmitted(state, credential) ? undefined : replacedKeyRefusal(credential);
}

/** A revoked home that has the replaced key must not date a token after its revocation. */
export function wasAdmitted(state: SharedState, credential: Verified): boolean {
  const { admittedAt, revokedAt } = state.server(credential.server);
  return admittedAt === undefined ? revokedAt === 0 : grantedAt(credential) <= admittedAt;
}

export function replacedKeyRefusal(credential: Verified): CloseReason {
  const message = `the ${nounFor(credential)} was signed with a key that has since been replaced`;
  return { cause: "token", message };
}

function revokedRefusal(state: SharedState, server: string): CloseReason {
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
  const owner = state.server(server).home;
  let message = `another home has the name ${server}`;
  if (owner === null) message = `its store was replaced, so it cannot tell whether ${message}`;
  if (owner === home) {
    message = `a copy of this home has the name ${server}, or this home has been connected to a copy of the relay`;
  }
  return { cause: "name_taken", message, spentSecret: secret };
}

/** Gives the applicant the name, and keeps the counters above all that it has seen. */
export function admit(txn: Transaction, applicant: Applicant): void {
  const { state } = txn;
  const { server, credential, home, secret, seen } = applicant;
  const old = state.server(server);
  const entitled = isEntitled(state, applicant);
  if (old.home !== null && !(entitled && old.home === home)) setClaimsAside(txn, server);
  const secrets = (entitled ? state.secretsOf(server) : undefined) ?? [secret];
  const admittedAt = Math.max(old.admittedAt ?? 0, grantedAt(credential));
  const value = { home, secrets, admittedAt, revokedAt: old.revokedAt };
  txn.write({ table: "server", id: server, value });
  raiseCounters(state, seen);
}

export function raiseCounters(state: SharedState, seen: Hello["seen"]): void {
  state.claims.skipPast(Math.min(seen.token, HIGHEST_TOKEN));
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
