export { type App, sendJson } from "./reply.ts";
export { HttpService } from "./service.ts";
export { type ListenOptions, prepareSite } from "./site.ts";
export { bearerOf } from "./site-gate.ts";
