export { askOf } from "./ask.ts";
export { Attention } from "./attention.ts";
export { listAttention } from "./handler.ts";
export { Reports } from "./reports.ts";
