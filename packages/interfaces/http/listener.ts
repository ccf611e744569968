import type { LocalServer } from "../../../local-server/server.ts";
import { Api } from "./api.ts";
import { commandRoutes } from "./commands.ts";
import { eventSocketRoute } from "./event-socket.ts";
import { eventRoutes } from "./events.ts";
import { Gate } from "./gate.ts";
import { healthRoute } from "./health.ts";
import { openApiRoutes } from "./openapi.ts";
import { type Listener, type ListenOptions, prepareSite } from "./site.ts";

const ROUTES = [commandRoutes, eventRoutes, eventSocketRoute, healthRoute, openApiRoutes];

/** Checks `options`, and returns what starts the API's listener. */
export function prepareApi(local: LocalServer, options: ListenOptions): () => Promise<Listener> {
  const remedy = "Pass --tls-cert and --tls-key (as settings: tlsCert, tlsKey and allowPlaintext)";
  return prepareSite(options, remedy, (names) => {
    const api = new Api(local, new Gate(local, names));
    for (const addRoutes of ROUTES) addRoutes(api);
    return api;
  });
}
