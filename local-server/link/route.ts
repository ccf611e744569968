import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { attempt } from "../../packages/base/core/errors.ts";
import type { Route } from "../../packages/base/protocol/dispatcher.ts";
import type { CloseReason } from "../../packages/base/protocol/link.ts";
import { describeProxy, type ProxyServer, proxyFor } from "../../packages/base/protocol/proxy.ts";
import { isPassing } from "./ending.ts";

/** How the relay is reached. It is stored, as a server's own environment is that of any caller. */
export const network = z.object({
  /** Replaces the trusted authorities. */
  ca: z.string().nullable(),
  /** What `connect` was run with. Absent in bb, where the server's environment is the only one. */
  environment: z
    .object({ proxies: z.record(z.string(), z.string()), extraCa: z.string().nullable() })
    .optional(),
});
export type Network = z.infer<typeof network>;

export function isSameNetwork(a: Network, b: Network): boolean {
  return a.ca === b.ca && isDeepStrictEqual(a.environment, b.environment);
}

/** Throws if the proxy that is named for `url` cannot be used. */
export function proxyTo(url: string, { environment }: Network): ProxyServer | undefined {
  return proxyFor(new URL(url), environment?.proxies ?? process.env);
}

/** A relay that cannot be reached may be its proxy's fault. */
export function namingProxy(ending: CloseReason, url: string, via: Network): CloseReason {
  const proxy = isPassing(ending) && attempt(() => proxyTo(url, via));
  return proxy ? { ...ending, message: `${describeProxy(proxy)}, ${ending.message}` } : ending;
}

export function routeTo(url: string, via: Network): Route {
  const { ca, environment } = via;
  const trusted = environment && trustedWith(environment.extraCa);
  return { proxy: proxyTo(url, via), ca: ca ?? trusted, proxyCa: trusted };
}

/** Undefined stands for Node's defaults, which take in this process's own extra certificates. */
function trustedWith(extraCa: string | null): string | undefined {
  if (extraCa === null && !process.env.NODE_EXTRA_CA_CERTS) return undefined;
  return [...process.getBuiltinModule("node:tls").rootCertificates, extraCa].join("\n");
}
