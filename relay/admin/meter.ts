import type { Farewell, LinkOp } from "../../packages/base/protocol/link.ts";

/** What a relay counts as it works. It is never told a name. */
export interface Meter {
  served(op: LinkOp): void;
  committed(ms: number): void;
  ended(cause: Farewell["cause"]): void;
}
