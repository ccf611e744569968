import type { Api } from "./api.ts";
import { commandRoutes } from "./commands.ts";
import { openApiRoutes } from "./openapi.ts";

/** Each adds its routes to a new listener. */
export const ROUTES: ((api: Api) => void)[] = [commandRoutes, openApiRoutes];
