// A named import of a CommonJS package could fail bb's build of the plugin.
import undici, { type Dispatcher } from "undici";
import { isLoopback } from "../protocol/transport.ts";

/** Honours the proxy variables, except on loopback. `ca` replaces the trusted authorities. */
export function dispatcherFor(url: URL, ca: string | null): Dispatcher {
  const tls = ca === null ? {} : { ca };
  return isLoopback(url.hostname)
    ? new undici.Agent({ connect: tls })
    : new undici.EnvHttpProxyAgent({ connect: tls, requestTls: tls });
}
