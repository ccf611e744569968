export { webhookHandlers } from "./handlers.ts";
export { Webhooks, webhookIds } from "./webhooks.ts";
