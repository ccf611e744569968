import type { KeyObject } from "node:crypto";
import { errors, type JWTPayload, jwtVerify, SignJWT } from "jose";
import { BusError, isJob, timestamp } from "../../packages/base/core/index.ts";
import {
  type Credential,
  grantedAt,
  readToken,
  TOKEN_AUDIENCE,
  tokenClaims,
} from "../../packages/base/protocol/index.ts";

/** A token is renewed once this much of its life has gone. The rest is how long a server may stay away. */
const RENEW_AFTER = 0.1;

/** A credential whose signature is good, and the id of the key that made it. */
export interface Verified extends Credential {
  key: string;
}

export function claimsOf(credential: Credential): JWTPayload {
  const { server: sub, issuedAt, expiresAt, lifeMs = 0, use, pin } = credential;
  // `iat` keeps its milliseconds, so a token issued just after a revocation is told from the old.
  const [iat, exp] = [issuedAt / 1000, Math.ceil(expiresAt / 1000)];
  return { sub, aud: TOKEN_AUDIENCE, iat, exp, life: lifeMs / 1000, use, pin };
}

export function signToken(key: KeyObject, credential: Credential): Promise<string> {
  return new SignJWT(claimsOf(credential)).setProtectedHeader({ alg: "EdDSA" }).sign(key);
}

/** `keys` are public, by their ids. */
export async function verifyToken(keys: Map<string, KeyObject>, token: string): Promise<Verified> {
  const rules = { algorithms: ["EdDSA"], audience: TOKEN_AUDIENCE };
  const claimed = readToken(token);
  for (const [id, key] of keys) {
    try {
      return { ...tokenClaims.parse((await jwtVerify(token, key, rules)).payload), key: id };
    } catch (error) {
      if (claimed && error instanceof errors.JWTExpired) throw expired(claimed);
    }
  }
  throw new BusError("unauthorized", `the ${nounFor(claimed)} is not one that this relay issued`);
}

export function expired(credential: Credential): BusError {
  const when = timestamp(credential.expiresAt);
  return new BusError("unauthorized", `the ${nounFor(credential)} has expired, at ${when}`);
}

export function nounFor(credential: Credential | undefined): string {
  return credential && (credential.use || isJob(credential.server)) ? "invite" : "token";
}

export function isRenewalDue(
  { key, lifeMs, expiresAt }: Verified,
  keyInUse: string,
  now: number,
): boolean {
  return key !== keyInUse || (lifeMs !== undefined && expiresAt - now < lifeMs * (1 - RENEW_AFTER));
}

export function renewalOf(credential: Credential, now: number): Credential {
  const { server, lifeMs } = credential;
  const expiresAt = lifeMs === undefined ? credential.expiresAt : now + lifeMs;
  return { server, issuedAt: grantedAt(credential), expiresAt, lifeMs };
}
