export { type ServedHome, serveHome } from "./serve-home.ts";
export { lockUnlessServed, stopAnyServer, takeOver } from "./take-over.ts";
