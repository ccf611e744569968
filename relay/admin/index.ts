export { answerAdmin, listServers } from "./handlers.ts";
export { Metrics } from "./metrics.ts";
export { pagesOf } from "./pages.ts";
export type { AdminOp, AdminRequest, AdminResult, ServerRow } from "./requests.ts";
export { askForNats, askRelay, serveAdmin } from "./socket.ts";
export { noteServers, syncWithActive } from "./standby.ts";
