export { answerAdmin, listServers } from "./handlers.ts";
export { settleKeys } from "./keys.ts";
export { Metrics } from "./metrics.ts";
export { pagesOf } from "./pages.ts";
export * from "./requests.ts";
export { askRelay, serveAdmin } from "./socket.ts";
export { noteServers, syncWithActive } from "./standby.ts";
