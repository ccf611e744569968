export { firstItems } from "./fanout.ts";
export { type ConnectedServer, type Measurements, Term, type TermOptions } from "./term.ts";
