import type { Agent } from "node:http";
import { BlockList, isIP } from "node:net";
import { attempt, BusError } from "../core/index.ts";
import { isLoopback } from "./transport.ts";

// The proxy variables, as curl reads them. The one difference is that loopback is never proxied:
// another machine cannot reach ours, and plaintext is allowed there only because it stays here.

type Variables = Record<string, string | undefined>;

export interface ProxyServer {
  /** The variable that names it. */
  variable: string;
  url: URL;
}

const PLAIN = ["http_proxy", "all_proxy", "ALL_PROXY"];
const SECURE = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const VARIABLES_BY_SCHEME: Record<string, string[]> = {
  "http:": PLAIN,
  "https:": SECURE,
  "ws:": ["ws_proxy", "WS_PROXY", ...PLAIN],
  "wss:": ["wss_proxy", "WSS_PROXY", ...SECURE],
};

/** The proxy that a connection to `url` goes through, if any. Throws if it cannot be used. */
export function proxyFor({ protocol, hostname }: URL, env: Variables): ProxyServer | undefined {
  const variable = VARIABLES_BY_SCHEME[protocol]?.find((name) => env[name]);
  if (variable === undefined || isLoopback(hostname)) return undefined;
  if (isExempt(hostname, env.no_proxy || env.NO_PROXY || "")) return undefined;
  return { variable, url: parseProxy(variable, env[variable] ?? "") };
}

/**
 * An agent that tunnels through the proxy. `ca` replaces the authorities that are trusted for the
 * proxy itself, and `signal` gives up a tunnel that the proxy has yet to open.
 */
export async function proxyAgentFor(
  { url }: ProxyServer,
  ca?: string,
  signal?: AbortSignal,
): Promise<Agent> {
  if (url.protocol === "socks5:") {
    // Version 8: later ones import a CommonJS package by name, which fails one of bb's builds.
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // With the `h`, the proxy looks up the host's name.
    return new SocksProxyAgent(url.href.replace("socks5:", "socks5h:"), { keepAlive: true });
  }
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  return new HttpsProxyAgent(url, { ca, signal, keepAlive: true });
}

/** For errors, so without the password. */
export function describeProxy({ variable, url }: ProxyServer): string {
  return `through the proxy ${url.host} of ${variable}`;
}

function parseProxy(variable: string, typed: string): URL {
  const [, scheme = "http", rest = ""] = /^(?:(\w+):\/\/)?(.*)$/s.exec(typed.trim()) ?? [];
  const refuse = (why: string): BusError =>
    new BusError("invalid", `the proxy in ${variable} cannot be used: ${why}`);
  if (!/^(?:https?|socks5h?)$/i.test(scheme)) {
    throw refuse(`${scheme}:// is not supported. Use http://, https:// or socks5://`);
  }
  const url = URL.parse(`${scheme.replace(/5h$/i, "5")}://${rest}`);
  // A bare `/`, `?` or `#` in a password ends the host, which errors would then show.
  if (
    !url?.hostname ||
    /[/?#\\].*@/s.test(rest) ||
    attempt(() => decodeURIComponent(url.username + url.password)) === undefined
  ) {
    throw refuse("write http://HOST:PORT, with any user and password percent-encoded");
  }
  if (url.protocol !== "https:" && !/:\d+(?:\/|$)/.test(rest)) url.port = "1080";
  return url;
}

function isExempt(hostname: string, list: string): boolean {
  if (list.trim() === "*") return true;
  const bare = (name: string): string => name.toLowerCase().replace(/^[[.]|[\].]$/g, "");
  const host = bare(hostname);
  return list
    .split(/[\s,]+/)
    .map(bare)
    .some((entry) =>
      isIP(host) ? isInNetwork(host, entry) : host === entry || host.endsWith(`.${entry}`),
    );
}

/** `network` is an address, or one with a prefix length. */
function isInNetwork(address: string, network: string): boolean {
  const [family, allBits] =
    isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [base = "", bits = allBits] = network.split("/");
  const list = new BlockList();
  attempt(() => list.addSubnet(base, Number(bits), family));
  return list.check(address, family);
}
