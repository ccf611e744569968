// A named import of a CommonJS package could fail bb's build of the plugin.
import undici, { type Dispatcher } from "undici";
import type { ProxyServer } from "./proxy.ts";

/** The way to a server. Authorities, in PEM, replace those that Node trusts. */
export interface Route {
  proxy: ProxyServer | undefined;
  ca?: string | undefined;
  proxyCa?: string | undefined;
}

export function dispatcherFor({ proxy, ca, proxyCa }: Route): Dispatcher {
  if (!proxy) return new undici.Agent({ connect: { ca } });
  const { url } = proxy;
  const proxyTls = url.protocol === "https:" ? { ca: proxyCa } : undefined;
  // undici would leave them percent-encoded for SOCKS, and leave out a user who has no password.
  const username = decodeURIComponent(url.username);
  const password = decodeURIComponent(url.password);
  const token = username && `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  const options = { uri: url.href, requestTls: { ca }, proxyTls, token, username, password };
  return new undici.ProxyAgent(options);
}
