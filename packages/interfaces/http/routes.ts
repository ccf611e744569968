import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { LocalServer } from "../../../local-server/index.ts";
import { BusError, excerpt } from "../../base/core/index.ts";
import type { ResultOf } from "../../base/protocol/index.ts";
import { Api } from "./api.ts";
import { commandRoutes } from "./commands.ts";
import { serveEvents } from "./event-socket.ts";
import { eventRoutes } from "./events.ts";
import { openApiDocument } from "./openapi.ts";
import { type App, sendAnswer, sendJson } from "./reply.ts";
import { type ListenFlags, prepareSite, type SiteListener } from "./site.ts";

/** Checks `flags`, and returns what starts the API's listener. */
export function prepareApi(server: LocalServer, flags: ListenFlags): () => Promise<SiteListener> {
  const api = new Api(server);
  return prepareSite(flags, {
    tlsRemedy: "Pass --tls-cert and --tls-key (as settings: tlsCert, tlsKey and allowPlaintext)",
    allowedHosts: (): string | null => server.services.settings.get("allowedHosts"),
    addRoutes: (app: App): void => addRoutes(app, api),
    upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
      const [path = ""] = request.url?.split("?") ?? [];
      if (path !== "/ws") throw noRoute("WebSocket", path);
      serveEvents(api, request, socket, head);
    },
    drain: (ms: number): Promise<void> => api.drain(ms),
  });
}

function addRoutes(app: App, api: Api): void {
  commandRoutes(app, api);
  eventRoutes(app, api);
  app.get("/metrics", async (c) => {
    const { incoming, outgoing } = c.env;
    const { answer } = await api.call(api.keyOf(incoming), outgoing, { op: "metrics", input: {} });
    if (!answer.ok) return sendAnswer(c, answer);
    // An answer's type follows from the name that was called.
    const { text } = answer.result as ResultOf<"metrics">;
    return c.body(text, 200, { "content-type": "text/plain; version=0.0.4; charset=utf-8" });
  });
  // These two need no key, so they tell nothing of what this server holds.
  app.get("/health", async (c) => {
    await api.server.services.store.durable();
    return sendJson(c, 200, { ok: true });
  });
  let document: unknown;
  app.get("/openapi.json", (c) => {
    document ??= openApiDocument(api.server.services.identity.version);
    return sendJson(c, 200, document);
  });
  app.all("*", ({ req }) => {
    throw noRoute(req.method, req.path);
  });
}

function noRoute(method: string, path: string): BusError {
  return new BusError("not_found", `there is no ${method} ${excerpt(path)}. See: /openapi.json`);
}
