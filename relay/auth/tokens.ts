import type { KeyObject } from "node:crypto";
import { errors, jwtVerify, SignJWT } from "jose";
import { BusError } from "../../packages/base/core/index.ts";
import {
  type Credential,
  TOKEN_AUDIENCE,
  tokenClaims,
} from "../../packages/base/protocol/index.ts";

export function signToken(key: KeyObject, credential: Credential): Promise<string> {
  // `iat` keeps its milliseconds, so a token issued just after a revocation is told from the old.
  const [iat, exp] = [credential.issuedAt / 1000, Math.ceil(credential.expiresAt / 1000)];
  const claims = { sub: credential.server, aud: TOKEN_AUDIENCE, iat, exp };
  return new SignJWT(claims).setProtectedHeader({ alg: "EdDSA" }).sign(key);
}

export async function verifyToken(key: KeyObject, token: string): Promise<Credential> {
  try {
    const rules = { algorithms: ["EdDSA"], audience: TOKEN_AUDIENCE };
    return tokenClaims.parse((await jwtVerify(token, key, rules)).payload);
  } catch (error) {
    const expired = error instanceof errors.JWTExpired;
    const why = expired ? "has expired" : "is not one that this relay issued";
    throw new BusError("unauthorized", `the token ${why}`);
  }
}
