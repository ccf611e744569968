import type { Api } from "./api.ts";
import { commandRoutes } from "./commands.ts";
import { eventSocketRoute } from "./event-socket.ts";
import { eventRoutes } from "./events.ts";
import { openApiRoutes } from "./openapi.ts";

/** Each adds its routes to a new listener. */
export const ROUTES: ((api: Api) => void)[] = [
  commandRoutes,
  eventRoutes,
  eventSocketRoute,
  openApiRoutes,
];
