import type { Holding } from "../../packages/core/claims/records.ts";
import { threadOf } from "../../packages/core/names.ts";
import { parseJson } from "../../packages/protocol/parse.ts";
import { holding as holdingSchema } from "../../packages/protocol/records.ts";
import type { Foundation } from "../changes.ts";
import type { Store } from "../store/store.ts";

export interface EndedClaim {
  holding: Holding;
  shared: boolean;
  endedAt: number;
  /** A thread, or a cause such as `thread-archived`. Null when the claim expired. */
  releasedBy: string | null;
}

/** Records how each local claim ended, and each shared one of ours that expired. */
export function keepHistory({ changes, store, clock }: Foundation): void {
  changes.on((change) => {
    if (change.type !== "claim" || change.event.type !== "ended") return;
    const { holding, cause, forced } = change.event;
    if (change.shared && cause !== "expired") return;
    const releasedBy =
      cause === "expired" ? null : (forced?.by ?? (cause === "released" ? holding.owner : cause));
    const endedAt = Math.min(clock.wall(), holding.expiresAt);
    store.run(
      "REPLACE INTO ended_claims VALUES (?, ?, ?, ?, ?, ?)",
      ...[
        holding.key,
        Number(change.shared),
        threadOf(holding.owner),
        endedAt,
        releasedBy,
        JSON.stringify(holding),
      ],
    );
  });
}

interface Row {
  shared: number;
  ended_at: number;
  released_by: string | null;
  holding: string;
}

export function endedClaims(
  store: Store,
  since: number,
  thread: string | null,
  expiredOnly: boolean,
): EndedClaim[] {
  const sql = `SELECT * FROM ended_claims WHERE ended_at >= ?
    ${thread === null ? "" : "AND thread = ?"} ${expiredOnly ? "AND released_by IS NULL" : ""} ORDER BY ended_at`;
  return store.all<Row>(sql, since, ...(thread === null ? [] : [thread])).map((row) => ({
    holding: parseJson(holdingSchema, row.holding, "a stored claim"),
    shared: row.shared === 1,
    endedAt: row.ended_at,
    releasedBy: row.released_by,
  }));
}
