import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { WebSocketServer } from "ws";
import { LIMITS } from "../../packages/base/core/limits.ts";
import { bind, formatListen, type ListenAddress } from "../../packages/base/protocol/transport.ts";
import type { Page } from "../admin/pages.ts";
import type { Relay } from "../relay.ts";
import { attach, hangUp } from "./attach.ts";

/** A connection that has asked for nothing by now is closed. */
const PATIENCE = {
  handshakeTimeout: 10_000,
  headersTimeout: 5_000,
  requestTimeout: 5_000,
  connectionsCheckingInterval: 2_500,
};

export interface ListenerOptions {
  address: ListenAddress;
  tls: { cert: string; key: string } | undefined;
  relay(): Relay | undefined;
  page(path: string): Promise<Page>;
}

export interface Listener {
  url: string;
  close(): Promise<void>;
}

/** The relay's one port: WebSocket for local servers, and plain HTTP for health and metrics. */
export async function listen({ address, tls, relay, page }: ListenerOptions): Promise<Listener> {
  const respond = (request: IncomingMessage, response: ServerResponse): void => {
    page(request.url?.split("?")[0] ?? "").then(
      ({ status, type, body }) =>
        response.writeHead(status, { "content-type": type, "cache-control": "no-store" }).end(body),
      () => response.writeHead(500).end(),
    );
  };
  const server = tls
    ? createTlsServer({ ...tls, ...PATIENCE }, respond)
    : createServer(PATIENCE, respond);
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: LIMITS.frameBytes,
    autoPong: false,
  });
  server.on("upgrade", (request, stream, head) => {
    const current = relay();
    if (current) {
      sockets.handleUpgrade(request, stream, head, (socket) => attach(socket, stream, current));
    } else stream.destroy();
  });

  const bound = await bind(server, address);
  return {
    url: `${tls ? "wss" : "ws"}://${formatListen(bound)}`,
    async close(): Promise<void> {
      for (const socket of sockets.clients) hangUp(socket);
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
}
