import { once } from "node:events";
import { createServer, IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Duplex } from "node:stream";
import { bind, formatListen, parseListen, refusePlaintext } from "../../base/protocol/transport.ts";
import { readTls } from "../../base/system/flag-files.ts";
import type { OwnNames } from "./site-gate.ts";

const DRAIN_MS = 3_000;
/** A request that crosses with the close of an idle connection has no known outcome, so that is rare. */
const KEEP_ALIVE_MS = 75_000;
const MOST_CONNECTIONS = 4_096;

export interface ListenOptions {
  listen: string;
  tlsCert?: string | undefined;
  tlsKey?: string | undefined;
  allowPlaintext: boolean;
}

export interface Listener {
  /** HOST:PORT, as bound. */
  address: string;
  url: string;
  close(): Promise<void>;
}

/** What a listener serves. */
export interface Site {
  /** It never rejects. */
  respond(request: IncomingMessage, response: ServerResponse): Promise<void>;
  upgrade?(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /** Gives the requests under way `ms` to finish. */
  drain?(ms: number): Promise<void>;
}

/**
 * Node takes every request with an `Upgrade` header away from its routes. But Java's client and
 * `curl --http2` offer HTTP/2 that way on ordinary requests, and expect an ordinary answer.
 */
class Incoming extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && this.headers.upgrade?.toLowerCase() === "websocket";
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}

/** Checks the options first, so that bad ones are refused while the old listener still runs. */
export function prepareSite(
  options: ListenOptions,
  remedy: string,
  makeSite: (names: OwnNames) => Site,
): () => Promise<Listener> {
  const wanted = parseListen(options.listen);
  const tls = readTls(options.tlsCert, options.tlsKey);
  if (!tls) refusePlaintext(wanted.host, options.allowPlaintext, remedy);

  return async () => {
    const site = makeSite({ host: wanted.host, certificate: tls?.cert });
    const respond = site.respond.bind(site);
    const settings = { IncomingMessage: Incoming, keepAliveTimeout: KEEP_ALIVE_MS };
    const server = tls
      ? createTlsServer({ ...tls, ...settings }, respond)
      : createServer(settings, respond);
    server.maxConnections = MOST_CONNECTIONS;
    // `closeAllConnections` misses those that were upgraded, or are still in their handshake.
    const sockets = new Set<Duplex>();
    server.on("connection", (socket: Duplex) => {
      sockets.add(socket);
      socket.on("close", () => sockets.delete(socket));
    });
    if (site.upgrade) server.on("upgrade", site.upgrade.bind(site));
    const address = formatListen(await bind(server, wanted));
    return {
      address,
      url: `${tls ? "https" : "http"}://${address}`,
      async close(): Promise<void> {
        const closed = once(server.close(), "close");
        await site.drain?.(DRAIN_MS);
        for (const socket of sockets) socket.destroy();
        await closed;
      },
    };
  };
}
