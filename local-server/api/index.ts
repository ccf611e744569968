export { apiHandlers } from "./handlers.ts";
export { inlineFiles } from "./inline-files.ts";
export { type ApiKey, Keys } from "./keys.ts";
