import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Duplex } from "node:stream";
import { getRequestListener } from "@hono/node-server";
import type { LocalServer } from "../../local-server/server.ts";
import { bind, formatListen, parseListen, refusePlaintext } from "../protocol/transport.ts";
import { readTls } from "../system/flag-files.ts";
import { Api } from "./api.ts";
import { Gate } from "./gate.ts";
import { ROUTES } from "./routes.ts";

const DRAIN_MS = 3_000;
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

/** Checks the options first, so that bad ones are refused while the old listener still runs. */
export function prepare(local: LocalServer, options: ListenOptions): () => Promise<Listener> {
  const wanted = parseListen(options.listen);
  const tls = readTls(options.tlsCert, options.tlsKey);
  const remedy = "Pass --tls-cert and --tls-key (as settings: tlsCert, tlsKey and allowPlaintext)";
  if (!tls) refusePlaintext(wanted.host, options.allowPlaintext, remedy);

  return async () => {
    const api = new Api(local, new Gate(local, wanted.host, tls?.cert));
    for (const addRoutes of ROUTES) addRoutes(api);
    // Inside bb the globals are not ours to replace.
    const respond = getRequestListener(api.app.fetch, { overrideGlobalObjects: false });
    const server = tls ? createTlsServer(tls, respond) : createServer(respond);
    server.maxConnections = MOST_CONNECTIONS;
    // `closeAllConnections` misses those that were upgraded, or are still in their handshake.
    const sockets = new Set<Duplex>();
    server.on("connection", (socket: Duplex) => {
      sockets.add(socket);
      socket.on("close", () => sockets.delete(socket));
    });
    server.on("upgrade", (request, socket, head) => api.upgrade(request, socket, head));
    const address = formatListen(await bind(server, wanted));
    return {
      address,
      url: `${tls ? "https" : "http"}://${address}`,
      async close(): Promise<void> {
        const closed = once(server.close(), "close");
        await api.drain(DRAIN_MS);
        for (const socket of sockets) socket.destroy();
        await closed;
      },
    };
  };
}
