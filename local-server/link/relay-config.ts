import * as z from "zod";
import { attempt, BusError } from "../../packages/base/core/index.ts";
import {
  type Invite,
  type ProxyServer,
  parseRelayUrls,
  proxyFor,
  readToken,
} from "../../packages/base/protocol/index.ts";

/** How a relay or a webhook is reached. It is stored, as a server's own environment is that of any caller. */
export const network = z.object({
  /** Replaces the trusted authorities. */
  ca: z.string().nullable(),
  /** `ca` is the relay's own, from an invite or a token. It certifies nobody else, so any host name will do. */
  pinned: z.boolean().optional(),
  /** What `connect` was run with. Absent in bb, where the server's environment is the only one. */
  environment: z
    .object({ proxies: z.record(z.string(), z.string()), extraCa: z.string().nullable() })
    .optional(),
});
export type Network = z.infer<typeof network>;

/** Its key in the store. */
export const RELAY_CONFIG = "relay";
export const relayConfig = network.extend({ urls: z.array(z.string()), token: z.string() });
export type RelayConfig = z.infer<typeof relayConfig>;

/** The way to one URL. Authorities, in PEM, replace those that Node trusts. */
export interface Route {
  proxy: ProxyServer | undefined;
  ca: string | undefined;
  pinned: boolean;
  proxyCa: string | undefined;
}

/** Throws if the proxy that is named for `url` cannot be used. */
export function routeTo(url: string, { ca, pinned = false, environment }: Network): Route {
  const proxy = proxyFor(new URL(url), environment?.proxies ?? process.env);
  const trusted = environment && trustedWith(environment.extraCa);
  return { proxy, ca: ca ?? trusted, pinned, proxyCa: trusted };
}

/** Undefined stands for Node's defaults, which take in this process's own extra certificates. */
function trustedWith(extraCa: string | null): string | undefined {
  if (extraCa === null && !process.env.NODE_EXTRA_CA_CERTS) return undefined;
  return [...process.getBuiltinModule("node:tls").rootCertificates, extraCa].join("\n");
}

/** Its token is the invite's, which `Link` exchanges. Throws for plaintext beyond loopback. */
export function configOf({ urls, ca, token }: Invite, allowPlaintext: boolean): RelayConfig {
  return { urls: parseRelayUrls(urls.join(), allowPlaintext), token, ca, pinned: ca !== null };
}

export function configOfToken(urls: string[], token: string): RelayConfig {
  const pin = readToken(token)?.pin;
  return pin === undefined ? { urls, token, ca: null } : { urls, token, ca: pin, pinned: true };
}

const tokenAsJson = z.object({ token: z.string() });

/** Reads what `relay token` prints, with or without `--json`. */
export function parseToken(text: string, source: string): string {
  const token = (attempt(() => tokenAsJson.parse(JSON.parse(text)).token) ?? text).trim();
  if (/^[\w-]+\.[\w-]+\.[\w-]*$/.test(token) && token.length <= 4096) return token;
  throw new BusError(
    "unauthorized",
    `${source} does not hold a token. Make one beside the relay with: bus relay token NAME`,
  );
}
