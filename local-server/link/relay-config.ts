import { z } from "zod";
import { attempt, BusError, excerpt } from "../../packages/base/core/index.ts";
import { type ProxyServer, proxyFor, refusePlaintext } from "../../packages/base/protocol/index.ts";

/** How the relay is reached. It is stored, as a server's own environment is that of any caller. */
const network = z.object({
  /** Replaces the trusted authorities. */
  ca: z.string().nullable(),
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
  proxyCa: string | undefined;
}

/** Throws if the proxy that is named for `url` cannot be used. */
export function routeTo(url: string, { ca, environment }: Network): Route {
  const proxy = proxyFor(new URL(url), environment?.proxies ?? process.env);
  const trusted = environment && trustedWith(environment.extraCa);
  return { proxy, ca: ca ?? trusted, proxyCa: trusted };
}

/** Undefined stands for Node's defaults, which take in this process's own extra certificates. */
function trustedWith(extraCa: string | null): string | undefined {
  if (extraCa === null && !process.env.NODE_EXTRA_CA_CERTS) return undefined;
  return [...process.getBuiltinModule("node:tls").rootCertificates, extraCa].join("\n");
}

export function parseRelayUrls(text: string, allowPlaintext: boolean): string[] {
  return text.split(",").map((typed) => {
    const url = URL.parse(typed.trim().replace(/^http/i, "ws"));
    if (!url || !/^wss?:$/.test(url.protocol)) {
      throw new BusError(
        "invalid",
        `${excerpt(typed)} is not a relay's URL: write wss://HOST:PORT or ws://127.0.0.1:PORT`,
      );
    }
    if (url.username || url.password || url.search || url.hash) {
      throw new BusError(
        "invalid",
        "a relay's URL takes no credentials and no query: pass the token with --token-file",
      );
    }
    if (url.protocol === "ws:") refusePlaintext(url.hostname, allowPlaintext, "Use wss://");
    // To a proxy before the relay, `/bus/` and `/bus` differ.
    return url.pathname === "/" ? url.origin : url.href;
  });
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
