import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Duplex } from "node:stream";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { type WebSocket, WebSocketServer } from "ws";
import { LIMITS } from "../../packages/base/core/index.ts";
import { bind, LINK_FRAME_BYTES, type ListenAddress } from "../../packages/base/protocol/index.ts";
import type { Socket } from "./outbox.ts";
import type { Session } from "./session.ts";

/** A connection that has asked for nothing by now is closed. */
const TIMEOUTS = {
  handshakeTimeout: 10_000,
  headersTimeout: 5_000,
  requestTimeout: 5_000,
  connectionsCheckingInterval: 2_500,
};
/** How long a closing connection may take to read why it was closed. */
const CLOSE_GRACE_MS = 1_000;
/** What a connection may send before its token is verified. A hello takes under half. */
const UNVERIFIED_BYTES = 16 * 1024;

export interface TlsIdentity {
  cert: string;
  key: string;
}

interface Listener {
  address: ListenAddress;
  /** For the connections that come from now on. */
  present(tls: TlsIdentity): void;
  close(): Promise<void>;
}

/** The relay's one port: WebSocket for local servers, and `pages` for plain HTTP. */
export async function listen(
  address: ListenAddress,
  tls: TlsIdentity | undefined,
  pages: Hono,
  accept: (socket: Socket) => Session,
): Promise<Listener> {
  // The host name is for HTTP/1.0, in which load balancers probe without one.
  const respond = getRequestListener(pages.fetch, {
    hostname: "relay",
    overrideGlobalObjects: false,
  });
  const secure = tls && createTlsServer({ ...tls, ...TIMEOUTS }, respond);
  const server = secure ?? createServer(TIMEOUTS, respond);
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: LINK_FRAME_BYTES,
    autoPong: false,
  });
  server.on("upgrade", (request, stream, head) =>
    sockets.handleUpgrade(request, stream, head, (socket) => {
      const session = accept({
        send: (text: string, flushed: () => void): void => socket.send(text, flushed),
        pause: (): void => socket.pause(),
        resume: (): void => socket.resume(),
        close: (): void => hangUp(socket),
      });
      feed(session, socket, stream);
    }),
  );

  return {
    address: await bind(server, address),
    present: (next: TlsIdentity): void => secure?.setSecureContext(next),
    async close(): Promise<void> {
      for (const socket of sockets.clients) hangUp(socket);
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
}

/** Passes to `session` what comes from `socket`, which runs over `stream`. */
function feed(session: Session, socket: WebSocket, stream: Duplex): void {
  socket.on("message", (data) => session.receive(data.toString()));
  socket.on("error", () => session.close());
  socket.on("close", () => session.close());
  // Left to itself, `ws` would queue pongs without end for a client that never reads.
  socket.on("ping", (data) => socket.bufferedAmount < LIMITS.frameBytes && socket.pong(data));

  // Counted on the stream, since `ws` gathers a whole frame before it shows any of it.
  let bytes = 0;
  stream.prependListener("data", function count(chunk: Buffer): void {
    if (session.member) return void stream.off("data", count);
    bytes += chunk.length;
    if (bytes <= UNVERIFIED_BYTES) return;
    session.end("protocol", `a hello is past the limit of ${UNVERIFIED_BYTES} bytes`);
    socket.pause();
  });
}

function hangUp(socket: WebSocket): void {
  socket.close();
  setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
}
