import { Agent, type Dispatcher, EnvHttpProxyAgent } from "undici";
import { isLoopback } from "../protocol/transport.ts";

/** Honours the proxy variables, except on loopback. `ca` replaces the trusted authorities. */
export function dispatcherFor(url: URL, ca: string | null): Dispatcher {
  const tls = ca === null ? {} : { ca };
  return isLoopback(url.hostname)
    ? new Agent({ connect: tls })
    : new EnvHttpProxyAgent({ connect: tls, requestTls: tls });
}
