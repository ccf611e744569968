import { LIMITS } from "../../packages/base/core/limits.ts";

/** As many of `rows` as one answer lists. A note says how to get the rest. */
export function pageOf<Row>(
  rows: Row[],
  { offset = 0 }: { offset?: number | undefined },
  { notes }: { notes: string[] },
): Row[] {
  const next = offset + LIMITS.listRows;
  if (next < rows.length) notes.push(`there are more. For the next page, add: --offset ${next}`);
  return rows.slice(offset, next);
}
