import { type Job, ROWS_PER_STEP, type Steps } from "./job.ts";

/** Live claims, and the last fencing token, are stored elsewhere. */
export function* pruneClaims({ services: { store }, before, dryRun }: Job): Steps {
  for (const table of ["newly_ended_claims", "ended_claims"]) {
    const old = `FROM ${table} WHERE ended_at < ?`;
    if (dryRun) {
      yield store.get<{ n: number }>(`SELECT count(*) AS n ${old}`, before)?.n ?? 0;
      continue;
    }
    const sql = `DELETE FROM ${table} WHERE rowid IN (SELECT rowid ${old} LIMIT ?) RETURNING 1`;
    for (let deleted = ROWS_PER_STEP; deleted === ROWS_PER_STEP; ) {
      deleted = store.change(sql, before, ROWS_PER_STEP).length;
      yield deleted;
    }
  }
}
