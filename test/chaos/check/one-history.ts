import { isOfBoard, UNDISCLOSED } from "../../../packages/base/core/claims/index.ts";
import type { HistoryRow } from "../../../packages/base/protocol/operations/history.ts";
import { incoherences, ownerOf } from "../../history/coherence.ts";
import { type Entry, groupBy, type Violation } from "../history.ts";
import { digestOf } from "../readings.ts";
import { type Attempt, attemptsIn } from "./attempts.ts";

const breach = (what: string, ...evidence: unknown[]): Violation => ({
  guarantee: "One history",
  what,
  evidence,
});

/** Every server reads the same history, which has what the clients saw and nothing that they did not ask for. */
export function* checkOneHistory(history: Entry[]): Generator<Violation> {
  const readings = history.filter((entry) => entry.type === "reading");
  const rows = readings.at(-1)?.rows;
  if (!rows) return;
  for (const { server, count, digest } of readings) {
    if (digest !== digestOf(rows.slice(0, count))) yield breach(`${server} read another history`);
  }
  for (const what of incoherences(rows)) yield breach(what);

  const attempts = attemptsIn(history);
  for (const row of rows) {
    if (isOfBoard(row.resource) || row.reason === UNDISCLOSED) continue;
    if (attempts.get(row.reason)?.thread !== ownerOf(row)) yield breach("nobody asked for it", row);
  }

  // What came before this may have gone with a store.
  const losses = history.flatMap((one) =>
    one.type === "fault" && one.replacesStore ? one.end : [],
  );
  const from = Math.max(-Infinity, ...losses);
  const byToken = groupBy(rows, (row) => `${row.token} ${ownerOf(row)}`);
  const rowsOf = (token: number, thread: string) => byToken.get(`${token} ${thread}`) ?? [];
  const owed = [...attempts.values()].filter(({ shared, first }) => shared && first.start > from);
  for (const attempt of owed) yield* checkHoldings(attempt, rowsOf);
  yield* checkWaits(owed, rows);
  for (const take of history) {
    if (take.type !== "take" || take.start <= from) continue;
    if (rowsOf(take.token, take.thread).length === 0) yield breach("a lease is missing", take);
  }
}

function* checkHoldings(
  { thread, claims, releases, notices, spans }: Attempt,
  rowsOf: (token: number, thread: string) => HistoryRow[],
) {
  const tokens = spans.map(({ token }) => token);
  for (const token of new Set(tokens)) {
    if (rowsOf(token, thread).length === 0) yield breach(`token ${token} is missing`, ...claims);
  }
  // After a call that met a fault, the release may be of a holding that the thread never saw.
  const isSure = claims.every(({ result }) => result !== "unknown" && result !== "unavailable");
  const token = tokens.at(-1);
  if (!token || !isSure || !releases.some(({ result }) => result === "released")) return;
  const rows = rowsOf(token, thread);
  if (rows.length > 0 && rows.at(-1)?.cause !== "released") {
    yield breach(`the release of ${token} is not its end`, ...releases, ...notices, ...rows);
  }
}

/** A thread that has not joined keeps its attempt's id to itself, so waits are counted. */
function* checkWaits(attempts: Attempt[], rows: HistoryRow[]) {
  const queued = groupBy(
    rows.filter(({ event }) => event === "queued"),
    ownerOf,
  );
  const waited = attempts.filter(({ first }) => first.result === "waiting");
  for (const [thread, { length }] of groupBy(waited, (attempt) => attempt.thread)) {
    if ((queued.get(thread)?.length ?? 0) < length) yield breach(`a wait of ${thread} is missing`);
  }
}
