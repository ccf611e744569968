import type { Farewell } from "../../packages/base/protocol/link.ts";
import type { LinkOp } from "../../packages/base/protocol/link-requests.ts";

/** What a relay counts as it works. It is never told a name. */
export interface Meter {
  served(op: LinkOp): void;
  committed(ms: number): void;
  ended(cause: Farewell["cause"]): void;
}
