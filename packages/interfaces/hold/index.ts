export { type HoldInput, hold } from "./hold.ts";
export type { Contact } from "./supervise.ts";
