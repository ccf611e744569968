import { type ClaimEvent, HISTORY_MS } from "../../packages/base/core/claims/index.ts";
import { threadOf } from "../../packages/base/core/index.ts";
import type { InputOf } from "../../packages/base/protocol/index.ts";
import type { Foundation } from "../base/index.ts";

/**
 * An ended claim goes to `newly_ended_claims`, which has no index, and is moved to `ended_claims` with
 * this many others. Updating four indexes for each alone would slow every release. Readers use the view
 * `claim_history`, which has the last ended claim of each key from both.
 */
const INDEX_AT_ROWS = 2_048;

export interface EndedRow {
  shared: 0 | 1;
  ended_at: number;
  /** A thread, or a cause such as `thread-archived`. Null when the claim expired. */
  released_by: string | null;
  /** As JSON. */
  holding: string;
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
  if (row < INDEX_AT_ROWS) return;
  store.run("REPLACE INTO ended_claims SELECT * FROM newly_ended_claims ORDER BY rowid");
  store.run("DELETE FROM newly_ended_claims");
}

/** The `most` that ended last, newest first. Shared ones are listed only with `stale` or `all`. */
export function endedClaims(
  { store, clock }: Foundation,
  { stale, all }: InputOf<"claims">,
  thread: string | null,
  most: number,
): EndedRow[] {
  const since = all ? 0 : clock.wall() - HISTORY_MS;
  const sql = `SELECT * FROM claim_history WHERE ended_at >= @since
    ${thread === null ? "" : "AND thread = @thread"} ${stale ? "AND released_by IS NULL" : ""}
    ${stale || all ? "" : "AND NOT shared"} ORDER BY ended_at DESC, place DESC LIMIT @most`;
  return store.all<EndedRow>(sql, { since, thread, most });
}
