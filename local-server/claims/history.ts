import type { ClaimEvent, Holding } from "../../packages/base/core/claims/index.ts";
import { threadOf } from "../../packages/base/core/index.ts";
import { holding as holdingSchema, parseJson } from "../../packages/base/protocol/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Store } from "../store/index.ts";

/**
 * An ended claim goes to `newly_ended_claims`, which has no index, and is moved to `ended_claims` with
 * this many others. Updating four indexes for each alone would slow every release. Readers use the view
 * `claim_history`, which has the last ended claim of each key from both.
 */
const INDEX_AT_ROWS = 2_048;

export interface EndedClaim {
  holding: Holding;
  shared: boolean;
  endedAt: number;
  /** A thread, or a cause such as `thread-archived`. Null when the claim expired. */
  releasedBy: string | null;
}

/** Records how a claim ended. */
export function recordEnd(
  { store, clock }: Foundation,
  event: Extract<ClaimEvent, { type: "ended" }>,
  shared: boolean,
): void {
  const { holding, cause, forced } = event;
  const releasedBy =
    cause === "expired" ? null : (forced?.by ?? (cause === "released" ? holding.owner : cause));
  const row = store.run(
    "INSERT INTO newly_ended_claims VALUES (?, ?, ?, ?, ?, ?)",
    holding.key,
    Number(shared),
    threadOf(holding.owner),
    Math.min(clock.wall(), holding.expiresAt),
    releasedBy,
    JSON.stringify(holding),
  );
  if (row >= INDEX_AT_ROWS) indexNewlyEnded(store);
}

function indexNewlyEnded(store: Store): void {
  store.run("REPLACE INTO ended_claims SELECT * FROM newly_ended_claims ORDER BY rowid");
  store.run("DELETE FROM newly_ended_claims");
}

interface Row {
  shared: number;
  ended_at: number;
  released_by: string | null;
  holding: string;
}

export interface EndedFilter {
  since: number;
  thread: string | null;
  expiredOnly: boolean;
  localOnly: boolean;
}

/** The `most` that ended last, newest first. */
export function endedClaims(
  store: Store,
  { since, thread, expiredOnly, localOnly }: EndedFilter,
  most: number,
): EndedClaim[] {
  const sql = `SELECT * FROM claim_history WHERE ended_at >= ?
    ${thread === null ? "" : "AND thread = ?"} ${expiredOnly ? "AND released_by IS NULL" : ""}
    ${localOnly ? "AND NOT shared" : ""} ORDER BY ended_at DESC, place DESC LIMIT ?`;
  return store.all<Row>(sql, since, ...(thread === null ? [] : [thread]), most).map((row) => ({
    holding: parseJson(holdingSchema, row.holding, "a stored claim"),
    shared: row.shared === 1,
    endedAt: row.ended_at,
    releasedBy: row.released_by,
  }));
}
