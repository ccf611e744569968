import type { LocalServer } from "../../local-server/server.ts";
import { Api } from "./api.ts";
import { Gate } from "./gate.ts";
import { ROUTES } from "./routes.ts";
import { type Listener, type ListenOptions, prepareSite } from "./site.ts";

export type { Listener, ListenOptions };

/** Checks `options`, and returns what starts the API's listener. */
export function prepare(local: LocalServer, options: ListenOptions): () => Promise<Listener> {
  const remedy = "Pass --tls-cert and --tls-key (as settings: tlsCert, tlsKey and allowPlaintext)";
  return prepareSite(options, remedy, (names) => {
    const api = new Api(local, new Gate(local, names));
    for (const addRoutes of ROUTES) addRoutes(api);
    return api;
  });
}
