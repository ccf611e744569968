import { once } from "node:events";
import type { Server } from "node:net";
import { BusError, excerpt, messageOf } from "../core/index.ts";

export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d{1,3}){3}|\[?::1\]?)$/i.test(host);
}

/** Tokens and messages never cross a network in the clear unless the user says so. */
export function refusePlaintext(host: string, allowed: boolean, remedy: string): void {
  if (allowed || isLoopback(host)) return;
  throw new BusError(
    "invalid",
    `${host.slice(0, 253)} is beyond loopback, where plaintext would expose tokens and messages. ${remedy}, ` +
      "or pass --allow-plaintext on a private network or behind a TLS proxy",
  );
}

export interface ListenAddress {
  host: string;
  port: number;
}

/** Reads `HOST:PORT`, `[::1]:PORT`, or a port alone, which is on loopback. */
export function parseListen(text: string): ListenAddress {
  const [, bracketed, plain, port] =
    /^(?:\[([\da-f:.]+)\]:|([\w.-]*):)?(\d{1,5})$/i.exec(text.trim()) ?? [];
  if (port === undefined || Number(port) > 65535) {
    throw new BusError(
      "invalid",
      "the address to listen on must be HOST:PORT, such as 127.0.0.1:7420",
    );
  }
  return { host: bracketed ?? (plain || "127.0.0.1"), port: Number(port) };
}

export function formatListen({ host, port }: ListenAddress): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Starts listening. In the address that comes back, port 0 has become the port that was free. */
export async function bind(server: Server, address: ListenAddress): Promise<ListenAddress> {
  server.listen({ ...address, backlog: 4096 });
  await once(server, "listening").catch((error: unknown) => {
    throw new BusError(
      "invalid",
      `cannot listen on ${formatListen(address)} (${messageOf(error)}). Choose another --listen`,
    );
  });
  const bound = server.address();
  return typeof bound === "object" && bound ? { ...address, port: bound.port } : address;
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
