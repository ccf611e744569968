export { guessUrls } from "./addresses.ts";
export { listen, type TlsIdentity } from "./listener.ts";
export type { Socket } from "./outbox.ts";
export { Session } from "./session.ts";
