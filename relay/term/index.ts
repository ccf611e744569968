export { firstItems } from "./fanout.ts";
export type { ConnectedJob } from "./jobs.ts";
export { type ConnectedServer, type Measurements, Term, type TermOptions } from "./term.ts";
