import * as z from "zod";
import { attempt, DAY } from "../core/index.ts";
import { parseJson } from "./parse.ts";
import { serverName } from "./records.ts";

/** The `aud` of every token that a relay issues. */
export const TOKEN_AUDIENCE = "bb-bus.relay";
export const TOKEN_LIFE_MS = 90 * DAY;

/** Marks the token of an invite. `once` is exchanged for a token of the home's own. */
const use = z.enum(["once"]);

/** What a token says. It proves that only once the relay has verified it. */
export interface Credential {
  server: string;
  /** When the operator let the server in. Renewals keep it, so a revocation covers them all. */
  issuedAt: number;
  expiresAt: number;
  /** How long each renewal lasts. Without it, `expiresAt` is final. */
  lifeMs?: number | undefined;
  use?: z.infer<typeof use> | undefined;
  /** In a token file for a relay with a certificate of its own: its authority, in PEM. */
  pin?: string | undefined;
}

export const tokenClaims = z
  .object({
    sub: serverName,
    iat: z.number(),
    exp: z.number(),
    life: z.number().optional(),
    use: use.optional(),
    pin: z.string().optional(),
  })
  .transform(({ sub, iat, exp, life, use, pin }): Credential => {
    const [issuedAt, expiresAt] = [Math.round(iat * 1000), exp * 1000];
    // A token of 0.1.0 has no `life`. It is renewed unless its operator chose when it ends.
    const isUsual = Math.round((expiresAt - issuedAt) / DAY) * DAY === TOKEN_LIFE_MS;
    const lifeMs = life === undefined && isUsual ? TOKEN_LIFE_MS : (life ?? 0) * 1000;
    return { server: sub, issuedAt, expiresAt, lifeMs: lifeMs || undefined, use, pin };
  });

/** Reads a token without checking its signature. */
export function readToken(token: string): Credential | undefined {
  const payload = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
  return attempt(() => parseJson(tokenClaims, payload, "the token"));
}

/** The `issuedAt` of a token's renewals. An invite's are newer than it, so that they can retire it. */
export function grantedAt({ issuedAt, use }: Credential): number {
  return use === "once" ? issuedAt + 1 : issuedAt;
}

/** Whether a token is about to expire. One that is renewed as it should be never is. */
export function isLapsing({ expiresAt, lifeMs = Infinity }: Credential, now: number): boolean {
  return expiresAt - now < Math.min(14 * DAY, lifeMs / 2);
}
