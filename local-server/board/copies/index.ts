export { Copies, type Place, type WholeCopy } from "./copies.ts";
