import { createPublicKey, type KeyObject } from "node:crypto";
import { errors, jwtVerify, SignJWT } from "jose";
import { BusError } from "../../packages/base/core/index.ts";
import {
  type Credential,
  TOKEN_AUDIENCE,
  tokenClaims,
} from "../../packages/base/protocol/index.ts";

export function signToken(
  key: KeyObject,
  { server, issuedAt, expiresAt }: Credential,
): Promise<string> {
  // `iat` keeps its milliseconds, so a token issued just after a revocation is told from the old.
  return new SignJWT({
    sub: server,
    aud: TOKEN_AUDIENCE,
    iat: issuedAt / 1000,
    exp: Math.ceil(expiresAt / 1000),
  })
    .setProtectedHeader({ alg: "EdDSA" })
    .sign(key);
}

export function tokenVerifier(key: KeyObject): (token: string) => Promise<Credential> {
  const publicKey = createPublicKey(key);
  return async (token: string): Promise<Credential> => {
    try {
      const { payload } = await jwtVerify(token, publicKey, {
        algorithms: ["EdDSA"],
        audience: TOKEN_AUDIENCE,
      });
      return tokenClaims.parse(payload);
    } catch (error) {
      const expired = error instanceof errors.JWTExpired;
      throw new BusError(
        "unauthorized",
        expired ? "the token has expired" : "the token is not one that this relay issued",
      );
    }
  };
}
