import { formatAddress } from "../../../../base/core/index.ts";
import type { ClaimRow } from "../../../../base/protocol/index.ts";

interface Place {
  address: string;
  reason: string;
  joined: string;
}

/** Those who wait, in turn. The two scopes spell them differently. */
export function queueOf({ waiters }: ClaimRow): Place[] {
  return waiters.map((row) =>
    "waiter" in row
      ? { address: row.waiter, reason: row.reason, joined: row.joined_ts }
      : { address: formatAddress(row.thread, row.server), reason: row.reason, joined: row.joined },
  );
}

export function holderOf({ holder, server }: ClaimRow): string {
  return formatAddress(holder, server ?? null);
}
