import { once } from "node:events";
import { createServer, IncomingMessage, STATUS_CODES } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Duplex } from "node:stream";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import {
  bind,
  failureAnswer,
  formatListen,
  type ListenAddress,
  parseListen,
  refusePlaintext,
} from "../../base/protocol/index.ts";
import { ignore, readTls } from "../../base/system/index.ts";
import { type App, sendAnswer, statusOf } from "./reply.ts";
import { siteGate } from "./site-gate.ts";

const DRAIN_MS = 3_000;
/** Long, because a request that is sent just as its idle connection closes has no known outcome. */
const KEEP_ALIVE_MS = 75_000;
const MOST_CONNECTIONS = 4_096;

export interface ListenFlags {
  listen: string;
  tls_cert?: string | undefined;
  tls_key?: string | undefined;
  allow_plaintext?: boolean | undefined;
}

export function readListenFlags(
  flags: ListenFlags,
  remedy: string = "Pass --tls-cert and --tls-key",
): { address: ListenAddress; tls: ReturnType<typeof readTls> } {
  const address = parseListen(flags.listen);
  const tls = readTls(flags.tls_cert, flags.tls_key);
  if (!tls) refusePlaintext(address.host, flags.allow_plaintext ?? false, remedy);
  return { address, tls };
}

export interface SiteListener {
  /** HOST:PORT, as bound. */
  address: string;
  url: string;
  close(): Promise<void>;
}

/**
 * What a listener serves: the API, or the dashboard. Every request has passed the checks of Host and
 * Origin, and a `BusError` that a route throws is its answer.
 */
export interface Site {
  /** Tells a user how to turn TLS on. */
  tlsRemedy?: string;
  /** Further names that it answers to, separated by commas. */
  allowedHosts(): string | null;
  addRoutes(app: App): void;
  /** Takes a WebSocket. It may throw, until it has taken the socket. */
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

/** An upgrade has no response object, so its refusal is written to the socket. */
function refuseUpgrade(socket: Duplex, error: unknown): void {
  const answer = failureAnswer(error);
  const status = statusOf(answer);
  const headers = "content-type: application/json\r\nconnection: close";
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n`;
  socket.end(head + JSON.stringify(answer), () => socket.destroy());
}

/** Checks the flags first, so that bad ones are refused while the old listener still runs. */
export function prepareSite(flags: ListenFlags, site: Site): () => Promise<SiteListener> {
  const { address: wanted, tls } = readListenFlags(flags, site.tlsRemedy);
  return async () => {
    const admit = siteGate(wanted.host, tls?.cert, site.allowedHosts);
    const app: App = new Hono();
    app.onError((error, c) => sendAnswer(c, failureAnswer(error)));
    app.use((c, next) => {
      admit(c.env.incoming);
      return next();
    });
    site.addRoutes(app);
    const respond = getRequestListener(app.fetch, { overrideGlobalObjects: false });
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
    const { upgrade } = site;
    if (upgrade) {
      server.on("upgrade", (request, socket, head) => {
        socket.on("error", ignore);
        try {
          admit(request);
          upgrade(request, socket, head);
        } catch (error) {
          refuseUpgrade(socket, error);
        }
      });
    }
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
