import { z } from "zod";
import { attempt } from "../core/index.ts";
import { parseJson } from "./parse.ts";
import { serverName } from "./records.ts";

/** The `aud` of every token that a relay issues. */
export const TOKEN_AUDIENCE = "bb-bus.relay";

export const tokenClaims = z
  .object({ sub: serverName, iat: z.number(), exp: z.number() })
  .transform(({ sub, iat, exp }) => ({
    server: sub,
    issuedAt: Math.round(iat * 1000),
    expiresAt: exp * 1000,
  }));

/** What a token says. It proves that only once the relay has verified it. */
export type Credential = z.infer<typeof tokenClaims>;

/** Reads a token without checking its signature. */
export function readToken(token: string): Credential | undefined {
  const payload = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
  return attempt(() => parseJson(tokenClaims, payload, "the token"));
}
