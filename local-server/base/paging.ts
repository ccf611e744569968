import { LIMITS } from "../../packages/base/core/limits.ts";
import type { Call } from "./call.ts";

/** As many of `rows` as one answer lists. A note says how to get the rest. */
export function pageOf<Row>(
  rows: Row[],
  { offset = 0 }: { offset?: number | undefined },
  call: Call,
): Row[] {
  const next = offset + LIMITS.listRows;
  if (next < rows.length)
    call.notes.push(`there are more. For the next page, add: --offset ${next}`);
  return rows.slice(offset, next);
}
