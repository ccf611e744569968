export { type HoldInput, hold } from "./hold.ts";
