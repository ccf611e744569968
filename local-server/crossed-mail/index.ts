export { CrossedAsks } from "./asks.ts";
export { CrossedMail } from "./crossed-mail.ts";
export { KnownKeys } from "./known-keys.ts";
export { Sealer } from "./sealer.ts";
export { CrossedSender } from "./sender.ts";
