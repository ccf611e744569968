import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type WebSocket, WebSocketServer } from "ws";
import { LIMITS } from "../packages/core/limits.ts";
import { bind, formatListen, type ListenAddress } from "../packages/protocol/transport.ts";
import type { Page } from "./pages.ts";
import type { Relay } from "./relay.ts";

/** How long a closing connection may take to read its farewell. */
const CLOSE_GRACE_MS = 1_000;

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
  const server = tls ? createTlsServer(tls, respond) : createServer(respond);
  const sockets = new WebSocketServer({ noServer: true, maxPayload: LIMITS.frameBytes });
  server.on("upgrade", (request, stream, head) => {
    const current = relay();
    if (current) sockets.handleUpgrade(request, stream, head, (socket) => attach(socket, current));
    else stream.destroy();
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

function attach(socket: WebSocket, relay: Relay): void {
  const session = relay.accept({
    send: (text: string, flushed: () => void): void => socket.send(text, flushed),
    pause: (): void => socket.pause(),
    resume: (): void => socket.resume(),
    close: (): void => hangUp(socket),
  });
  socket.on("message", (data) => session.receive(data.toString()));
  socket.on("error", () => session.close());
  socket.on("close", () => session.close());
}

function hangUp(socket: WebSocket): void {
  socket.close();
  setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
}
