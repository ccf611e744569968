export { type App, sendJson } from "./reply.ts";
export { HttpService } from "./service.ts";
export { prepareSite, readListenFlags } from "./site.ts";
export { bearerOf } from "./site-gate.ts";
